//! Bitnami's `/docker-entrypoint-initdb.d` and wurstmeister's `CUSTOM_INIT_SCRIPT`.
//!
//! Both run before the broker starts, and often edit the `server.properties` that their image has
//! written by then. So the settings are in that file while they run, and their edits count.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{OpenOptionsExt, fchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use klamm_config::{Origin, read_properties};
use rustix::process::getuid;

use super::settings::Settings;
use super::variables::Variables;
use super::vendor::Vendor;
use super::{bitnami, wurstmeister};
use crate::result::CliResult;

const BITNAMI_DIR: &str = "/docker-entrypoint-initdb.d";
/// Bitnami's scripts run until this is on the volume.
const BITNAMI_MARKER: &str = "/bitnami/kafka/.user_scripts_initialized";
const WURSTMEISTER_VARIABLE: &str = "CUSTOM_INIT_SCRIPT";
const HEADER: &str = "# Klamm has written this file for an init script, and removes it afterwards.";

/// Each takes the script as `$1`. A script that shares its image's shell can also set the JVM's
/// options there, which would be lost here.
const RUN_FILE: &str = r#"if [[ -x $1 ]]; then "$1"; else source "$1"; fi"#;
const RUN_TEXT: &str = r#"eval "$1""#;
const BEFORE: &str = "options_before=${KAFKA_OPTS-}";
const AFTER: &str = r#"[[ ${KAFKA_OPTS-} == "$options_before" ]] ||
    { echo "Give KAFKA_OPTS to the container, and not to an init script." >&2; exit 1; }"#;

/// In the order in which they run.
pub(super) fn bitnamis() -> Vec<PathBuf> {
    let paths = fs::read_dir(BITNAMI_DIR).into_iter().flatten().flatten().map(|file| file.path());
    let is_script =
        |path: &PathBuf| path.extension().is_some_and(|it| it == "sh") && path.is_file();
    let mut scripts: Vec<_> = paths.filter(is_script).collect();
    scripts.sort();
    scripts
}

/// Whether a settings file is one that a killed start had written for a script.
pub(super) fn is_left_over(path: &Path) -> bool {
    let first_line = File::open(path).ok().and_then(|file| BufReader::new(file).lines().next());
    first_line.is_some_and(|line| line.is_ok_and(|line| line == HEADER))
}

/// `uid` runs them, if the container starts as root.
pub(super) fn run(
    vendor: Vendor,
    variables: &Variables,
    settings: &mut Settings,
    uid: u32,
) -> CliResult {
    if vendor != Vendor::Bitnami && !bitnamis().is_empty() {
        tracing::warn!("Ignoring the scripts in {BITNAMI_DIR}, which {vendor} does not run");
    }
    match vendor {
        Vendor::Bitnami if !Path::new(BITNAMI_MARKER).exists() => run_bitnamis(settings, uid),
        Vendor::Wurstmeister => {
            let Some(script) = variables.get(WURSTMEISTER_VARIABLE) else { return Ok(()) };
            let file = SettingsFile::write(wurstmeister::CONFIG_DIR, settings, uid)?;
            run_script(WURSTMEISTER_VARIABLE, file.shell(RUN_TEXT, uid).arg(script.text))?;
            file.apply_edits(settings, WURSTMEISTER_VARIABLE).map(drop)
        }
        _ => Ok(()),
    }
}

fn run_bitnamis(settings: &mut Settings, uid: u32) -> CliResult {
    let scripts = bitnamis();
    if scripts.is_empty() {
        return Ok(());
    }
    let file = SettingsFile::write(bitnami::CONFIG_DIR, settings, uid)?;
    for script in &scripts {
        run_script(&script.to_string_lossy(), file.shell(RUN_FILE, uid).arg(script))?;
    }
    if file.apply_edits(settings, BITNAMI_DIR)? && file.is_ours {
        // Bitnami's image would lose those edits at its next start.
        tracing::info!(
            "The scripts in {BITNAMI_DIR} edit the settings, so they run at every start"
        );
    } else if !as_user("touch", uid).arg(BITNAMI_MARKER).status()?.success() {
        tracing::warn!("Cannot write {BITNAMI_MARKER}, so the init scripts will run again");
    }
    Ok(())
}

fn run_script(name: &str, shell: &mut Command) -> CliResult {
    tracing::info!("Running {name}");
    let status = shell.status().map_err(|error| format!("cannot run bash for {name}: {error}"))?;
    if !status.success() {
        return Err(format!("{name} has failed ({status}): correct it, or remove it").into());
    }
    Ok(())
}

/// With group 0, as in Bitnami's image, which may write the directory of the settings.
fn as_user(program: &str, uid: u32) -> Command {
    let mut command = Command::new(program);
    if getuid().is_root() {
        command.uid(uid).gid(0);
    }
    command
}

struct SettingsFile {
    path: PathBuf,
    /// It was not mounted, and is removed by the drop.
    is_ours: bool,
    before: klamm_config::Properties,
}

impl SettingsFile {
    /// In a container that cannot write the file, only a script that edits it fails.
    fn write(dir: &str, settings: &Settings, uid: u32) -> CliResult<Self> {
        let path = Path::new(dir).join("server.properties");
        if is_left_over(&path) {
            fs::remove_file(&path)?;
        }
        let created = File::options().write(true).create_new(true).mode(0o600).open(&path);
        let mut file = Self { path, is_ours: created.is_ok(), before: Default::default() };
        if let Ok(created) = created {
            write_settings(created, settings, uid)
                .map_err(|error| format!("cannot write {:?}: {error}", file.path))?;
        }
        file.before = file.read()?;
        Ok(file)
    }

    fn read(&self) -> CliResult<klamm_config::Properties> {
        let is_there = self.is_ours || self.path.exists();
        Ok(if is_there { read_properties(&self.path)? } else { Default::default() })
    }

    fn shell(&self, run: &str, uid: u32) -> Command {
        let mut bash = as_user("bash", uid);
        bash.args(["-ec", &format!("{BEFORE}\n{run}\n{AFTER}"), "init"]);
        bash.env("KAFKA_CONF_FILE", &self.path);
        if let Some(dir) = self.path.parent() {
            bash.env("KAFKA_CONF_DIR", dir).envs(dir.parent().map(|home| ("KAFKA_HOME", home)));
        }
        bash
    }

    /// Returns whether there were any.
    fn apply_edits(&self, settings: &mut Settings, editor: &str) -> CliResult<bool> {
        let after = self.read()?;
        for key in self.before.keys().filter(|key| !after.contains_key(*key)) {
            settings.remove(key);
        }
        for (key, text) in &after {
            if self.before.get(key) != Some(text) && !settings.is_overridden(key) {
                settings.set(key, text, Origin::Variable(editor.into()));
            }
        }
        Ok(after != self.before)
    }
}

impl Drop for SettingsFile {
    fn drop(&mut self) {
        if self.is_ours {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn write_settings(mut file: File, settings: &Settings, uid: u32) -> io::Result<()> {
    if getuid().is_root() {
        fchown(&file, Some(uid), None)?;
    }
    writeln!(file, "{HEADER}")?;
    settings.write_properties(&mut file)
}

//! The shell code that wurstmeister's and Bitnami's images run before they start Kafka.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use klamm_config::ConfigError;
use rustix::process::getuid;

use super::settings::{Settings, hidden};
use super::user::User;
use super::variables::Variables;
use crate::result::CliResult;

/// The variables that hold a command, and the keys that its output fills in.
const COMMANDS: [(&str, &str); 7] = [
    ("HOSTNAME_COMMAND", "advertised.host.name"),
    ("PORT_COMMAND", "advertised.port"),
    ("RACK_COMMAND", "broker.rack"),
    ("KAFKA_BROKER_ID_COMMAND", "broker.id"),
    ("BROKER_ID_COMMAND", "broker.id"),
    ("KAFKA_NODE_ID_COMMAND", "node.id"),
    ("KAFKA_CONTROLLER_QUORUM_VOTERS_COMMAND", "controller.quorum.voters"),
];

const BITNAMI_INIT_DIR: &str = "/docker-entrypoint-initdb.d";

/// A command's output also replaces `_{NAME}` in any value.
pub(super) fn run(variables: &Variables, settings: &mut Settings) -> Result<(), ConfigError> {
    for (variable, key) in COMMANDS {
        let Some(command) = variables.get(variable) else { continue };
        let mark = format!("_{{{variable}}}");
        if settings.has(key) && !settings.iter().any(|entry| entry.text.contains(&mark)) {
            continue;
        }
        let output = output_of(&command.text).map_err(|reason| command.refuse(reason))?;
        settings.edit_texts(|entry| Some(entry.text.replace(&mark, &output)));
        settings.fill_in(key, output, command.origin);
    }
    Ok(())
}

fn output_of(script: &str) -> Result<String, String> {
    let mut command = Command::new("bash");
    command.args(["-c", script]).stderr(Stdio::inherit());
    if getuid().is_root() {
        // The owner of the data is not known yet, since its path may depend on this output.
        // Setting the uid also clears the child's other groups.
        command.uid(User::DEFAULT.uid).gid(User::DEFAULT.gid);
    }
    let ran = command.output().map_err(|error| format!("Cannot run bash: {error}"))?;
    let output = String::from_utf8_lossy(&ran.stdout).trim().to_owned();
    if !ran.status.success() || output.is_empty() {
        return Err("The command failed or printed nothing: give the value itself".into());
    }
    Ok(output)
}

/// Such scripts edit the image's files or call Kafka's Java tools, often to secure the broker.
/// Neither works here.
pub(super) fn refuse_init_scripts(variables: &Variables) -> CliResult {
    const REMEDY: &str = "give what it sets as variables, or run it from the container's command";
    if let Some(script) = variables.get("CUSTOM_INIT_SCRIPT") {
        return Err(hidden(&script).refuse(format!("Klamm does not run it: {REMEDY}")).into());
    }
    let files = fs::read_dir(BITNAMI_INIT_DIR).into_iter().flatten().flatten();
    let mut paths = files.map(|file| file.path());
    match paths.find(|path| path.extension().is_some_and(|extension| extension == "sh")) {
        Some(path) => {
            Err(format!("{path:?} is not run: remove it from that directory, and {REMEDY}").into())
        }
        None => Ok(()),
    }
}

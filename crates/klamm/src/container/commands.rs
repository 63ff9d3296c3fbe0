//! The variables whose value wurstmeister's and Bitnami's images get from a shell command.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use klamm_config::ConfigError;
use rustix::process::getuid;

use super::settings::Settings;
use super::user::User;
use super::variables::Variables;
use super::vendor::Vendor;

/// The variables that hold a command, the keys that its output fills in, and whose image runs it.
const COMMANDS: [(&str, &str, Vendor); 8] = [
    ("HOSTNAME_COMMAND", "advertised.host.name", Vendor::Wurstmeister),
    ("PORT_COMMAND", "advertised.port", Vendor::Wurstmeister),
    ("RACK_COMMAND", "broker.rack", Vendor::Wurstmeister),
    ("BROKER_ID_COMMAND", "broker.id", Vendor::Wurstmeister),
    ("KAFKA_BROKER_ID_COMMAND", "broker.id", Vendor::Bitnami),
    ("BROKER_ID_COMMAND", "broker.id", Vendor::Bitnami),
    ("KAFKA_NODE_ID_COMMAND", "node.id", Vendor::Bitnami),
    ("KAFKA_CONTROLLER_QUORUM_VOTERS_COMMAND", "controller.quorum.voters", Vendor::Bitnami),
];

pub(super) fn variables_of(vendor: Vendor) -> impl Iterator<Item = &'static str> {
    COMMANDS.into_iter().filter(move |(.., owner)| *owner == vendor).map(|(variable, ..)| variable)
}

/// A command's output also replaces `_{NAME}` in any value.
pub(super) fn run(
    vendor: Vendor,
    variables: &Variables,
    settings: &mut Settings,
) -> Result<(), ConfigError> {
    for (variable, key, _) in COMMANDS.into_iter().filter(|(.., owner)| *owner == vendor) {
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

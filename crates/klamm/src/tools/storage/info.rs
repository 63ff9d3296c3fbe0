//! `kafka-storage info`.

use std::io::{self, Write};
use std::process::ExitCode;

use klamm_kraft::Identity;

use super::node::NodeSettings;
use crate::result::CliResult;
use crate::tools::java::joined;

pub(super) fn run(node: &NodeSettings) -> CliResult<ExitCode> {
    let (mut found, mut problems) = (Vec::new(), Vec::new());
    let mut first: Option<Identity> = None;
    for dir in &node.dirs {
        let name = dir.display().to_string();
        if !dir.is_dir() {
            let fault = if dir.exists() { "is not a directory" } else { "does not exist" };
            problems.push(format!("{name} {fault}"));
            continue;
        }
        match Identity::read(dir) {
            Ok(None) => problems.push(format!("{name} is not formatted.")),
            Ok(Some(identity)) => {
                let first = first.get_or_insert_with(|| identity.clone());
                if first.cluster_id != identity.cluster_id {
                    problems.push("Mismatched cluster IDs between storage directories.".into());
                } else if first.node != identity.node {
                    problems.push("Mismatched node IDs between storage directories.".into());
                }
            }
            Err(error) => problems.push(format!("Error loading {name}/meta.properties: {error}")),
        }
        found.push(name);
    }
    print_list("log directory", "log directories", &found)?;
    if let Some(identity) = first {
        let pairs = identity.properties.iter().map(|(key, value)| format!("{key}={value}"));
        writeln!(io::stdout(), "Found metadata: {{{}}}\n", joined(pairs, ", "))?;
    }
    print_list("problem", "problems", &problems)?;
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print_list(singular: &str, plural: &str, lines: &[String]) -> io::Result<()> {
    let noun = match lines.len() {
        0 => return Ok(()),
        1 => singular,
        _ => plural,
    };
    writeln!(io::stdout(), "Found {noun}:\n  {}\n", lines.join("\n  "))
}

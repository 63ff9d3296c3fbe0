//! Failures that Kafka's tool prints on standard output, and still exits with 0.

use std::fmt::Display;
use std::io::{self, Write};

/// An action that the cluster's state prevents, as opposed to a misuse of the tool.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct GroupCommandError(String);

pub(super) fn failure(reason: impl Display) -> Box<dyn std::error::Error> {
    Box::new(GroupCommandError(reason.to_string()))
}

pub(super) fn print_error(message: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "\nError: {message}")
}

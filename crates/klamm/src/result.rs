//! What every command returns.

/// A failure is printed as one line, so an error's text includes its cause.
pub(crate) type CliResult<T = ()> = Result<T, Box<dyn std::error::Error>>;

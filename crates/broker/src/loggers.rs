//! The levels of this process's loggers, which clients may change until it exits.

use std::sync::LazyLock;

use klamm_config::{Alteration, Described, LoggerLevels};
use klamm_controller::Mode;
use klamm_protocol::ApiError;
use parking_lot::RwLock;
use tracing::Metadata;
use tracing::callsite::rebuild_interest_cache;
use tracing::level_filters::LevelFilter;

static LEVELS: LazyLock<RwLock<LoggerLevels>> =
    LazyLock::new(|| RwLock::new(LoggerLevels::new("INFO")));

/// Gives `root` its first level, and returns the filter for the program's log. The filter's answers
/// are cached until a level changes.
pub fn log_filter(root: LevelFilter) -> fn(&Metadata<'_>) -> bool {
    *LEVELS.write() = LoggerLevels::new(&root.to_string().to_uppercase());
    is_logged
}

fn is_logged(line: &Metadata<'_>) -> bool {
    // Klamm logs what is fatal as an error.
    let level = LEVELS.read().of_target(line.target()).parse().unwrap_or(LevelFilter::ERROR);
    // What a library calls information is detail to an operator.
    let is_detail = level == LevelFilter::INFO && !line.target().starts_with("klamm");
    *line.level() <= if is_detail { LevelFilter::WARN } else { level }
}

pub(crate) fn levels() -> LoggerLevels {
    LEVELS.read().clone()
}

pub(crate) fn describe() -> Vec<Described> {
    LEVELS.read().describe()
}

pub(crate) fn alter(alteration: &Alteration, mode: Mode) -> Result<(), ApiError> {
    let mut levels = LEVELS.write();
    let altered = alteration.apply_to_loggers(&levels)?;
    if mode == Mode::Apply && altered != *levels {
        *levels = altered;
        // This calls the filter, which takes the lock.
        drop(levels);
        rebuild_interest_cache();
    }
    Ok(())
}

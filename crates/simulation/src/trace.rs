//! One log of the brokers, the clients and the faults, stamped with simulated time.

use std::fmt;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;

use crate::machine::{process, time};

/// The time, and the process that is running.
pub(crate) struct TracePrefix;

impl fmt::Display for TracePrefix {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = process::current().map_or_else(|| "world".to_owned(), |host| host.to_string());
        write!(formatter, "{:7.3} {place:8}", time::now().as_secs_f64())
    }
}

impl FormatTime for TracePrefix {
    fn format_time(&self, writer: &mut Writer<'_>) -> fmt::Result {
        write!(writer, "{self}")
    }
}

/// A quiet run sets up the same log, so that it goes on from the same state.
pub(crate) fn start(is_quiet: bool) {
    let level = if is_quiet { LevelFilter::OFF } else { LevelFilter::DEBUG };
    tracing_subscriber::fmt()
        .with_timer(TracePrefix)
        .with_target(false)
        .with_max_level(level)
        .init();
}

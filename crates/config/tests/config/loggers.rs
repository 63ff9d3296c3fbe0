//! Which of Klamm's log lines a logger's level reaches.

use klamm_config::{Alteration, LoggerLevels, REQUEST_LOG};

fn levels(changes: &[(&str, &str)]) -> LoggerLevels {
    let edits = changes.iter().map(|(logger, level)| (*logger, 0, Some(*level)));
    Alteration::incremental(edits).unwrap().apply_to_loggers(&LoggerLevels::new("INFO")).unwrap()
}

#[test]
fn a_logger_has_the_level_of_its_nearest_package() {
    let levels = levels(&[("kafka", "ERROR"), ("kafka.log.LogCleaner", "TRACE")]);
    assert_eq!(levels.of_target("klamm_replication::disk::cleaner"), "TRACE");
    assert_eq!(levels.of_target("klamm_controller::decide"), "ERROR");
    assert_eq!(levels.of_target("hyper"), "INFO");
}

#[test]
fn a_detailed_root_does_not_log_every_request() {
    assert_eq!(levels(&[("root", "TRACE")]).of_target(REQUEST_LOG), "WARN");
}

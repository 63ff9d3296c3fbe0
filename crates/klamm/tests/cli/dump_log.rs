use std::fs;
use std::path::Path;
use std::sync::Arc;

use klamm_config::TopicConfig;
use klamm_log::{AppendOrigin, DirOptions, LogDirs, OsDisk};
use klamm_protocol::records::TxnOutcome;
use klamm_protocol::records::testing::{NOW, keyed, marker, transactional};
use klamm_protocol::{LeaderEpoch, TopicPartition};
use tempfile::TempDir;

use crate::klamm;

const SEGMENT: &str = "t-0/00000000000000000000.log";

/// A closed log of three batches, which has every kind of file.
fn data() -> TempDir {
    let home = tempfile::tempdir().unwrap();
    let options = DirOptions::new(fastrand::Rng::with_seed(0));
    let dirs = LogDirs::open(Arc::new(OsDisk), &[home.path().to_owned()], options).unwrap();
    let config = Arc::new(TopicConfig { index_interval_bytes: 100, ..TopicConfig::default() });
    let id = "AAAAAAAAAAAAAAAAAAAAAg".parse().unwrap();
    let mut log = dirs
        .create(dirs.ids().next().unwrap(), TopicPartition::new("t", 0), id, config, NOW)
        .unwrap();
    let plain = keyed(&[("a", Some("two\nlines")), ("b", None)]);
    for batch in [plain, transactional(7, 1, 0, &["c"]), marker(7, 1, TxnOutcome::Abort)] {
        log.append_as_leader(&mut [batch], LeaderEpoch(4), AppendOrigin::Coordinator, NOW).unwrap();
    }
    log.close().unwrap();
    home
}

/// The lines after the heading, and the complaint if it failed.
fn dump(home: &Path, arguments: &[&str]) -> (Vec<String>, Option<String>) {
    let output = klamm(home, &["dump-log"]).args(arguments).output().unwrap();
    let lines = str::from_utf8(&output.stdout).unwrap().lines().skip(1);
    let lines = lines.filter(|line| *line != "Log starting offset: 0").map(str::to_owned);
    (lines.collect(), (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap()))
}

#[test]
fn a_segment_is_printed_with_or_without_its_records() {
    let home = data();
    let (batches, complaint) = dump(home.path(), &[SEGMENT]);
    assert_eq!((batches.len(), complaint), (3, None));
    let start =
        "baseOffset: 2 lastOffset: 2 count: 1 baseSequence: 0 lastSequence: 0 producerId: 7";
    assert!(batches[1].starts_with(start) && batches[1].ends_with("isvalid: true"), "{batches:?}");
    let (mut lines, _) = dump(home.path(), &["--records", SEGMENT]);
    lines.retain(|line| !batches.contains(line));
    let expected = [
        r#"| offset: 0 CreateTime: 1700000000000 key: "a" value: "two\nlines""#,
        r#"| offset: 1 CreateTime: 1700000000000 key: "b" value: null"#,
        r#"| offset: 2 CreateTime: 1700000000000 key: null value: "c""#,
        "| offset: 3 CreateTime: 1700000000000 endTxnMarker: ABORT coordinatorEpoch: 0",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn each_index_and_the_snapshot_are_printed() {
    let home = data();
    for (offset, kind, start) in [
        (0, "index", "offset: 3 position: 155"),
        (0, "timeindex", "timestamp: 1700000000000 offset: 1"),
        (
            0,
            "txnindex",
            "version: 0 producerId: 7 firstOffset: 2 lastOffset: 3 lastStableOffset: 4",
        ),
        (4, "snapshot", "producerId: 7 producerEpoch: 1 coordinatorEpoch: 0"),
    ] {
        let name = format!("t-0/{offset:020}.{kind}");
        let (lines, complaint) = dump(home.path(), &[&name]);
        assert!(matches!(&lines[..], [line] if line.starts_with(start)), "{lines:?}");
        assert_eq!(complaint, None);

        let bytes = fs::read(home.path().join(&name)).unwrap();
        fs::write(home.path().join(&name), &bytes[1..]).unwrap();
        assert!(dump(home.path(), &[&name]).1.unwrap().contains(&name));
    }
}

#[test]
fn damage_to_a_segment_is_named_by_its_byte() {
    let home = data();
    let path = home.path().join(SEGMENT);
    let mut bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..160]).unwrap();
    let (lines, complaint) = dump(home.path(), &[SEGMENT]);
    assert_eq!(lines[2..], ["Found 5 invalid bytes at the end of 00000000000000000000.log"]);
    assert!(complaint.unwrap().contains("at byte 155, there is no whole record batch"));

    bytes[150] ^= 1;
    fs::write(&path, &bytes).unwrap();
    let (lines, complaint) = dump(home.path(), &[SEGMENT]);
    assert!(lines.iter().map(|line| line.ends_with("isvalid: true")).eq([true, false, true]));
    assert!(complaint.unwrap().contains("at byte 86, the record batch has the checksum"));
}

#[test]
fn another_file_is_refused() {
    let (_, complaint) = dump(data().path(), &["t-0/partition.metadata"]);
    assert!(complaint.unwrap().contains("not named like a segment"));
}

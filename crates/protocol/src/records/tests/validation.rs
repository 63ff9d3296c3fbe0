//! What a topic's settings do to a batch.

use std::time::Duration;

use bytes::Bytes;

use super::*;
use crate::records::testing::{batch, compressed, idempotent, values};
use crate::{ErrorCode, LeaderEpoch, Offset, ProducerEpoch, ProducerId};

fn check(batch: &ValidBatch, rules: ProduceRules) -> Result<ValidBatch, InvalidBatch> {
    validate(batch.to_vec().into(), &rules)
}

fn indexes(error: &InvalidBatch) -> Vec<i32> {
    error.record_errors().iter().map(|error| error.index).collect()
}

#[test]
fn a_sound_batch_is_neither_changed_nor_copied() {
    for compression in Compression::ALL {
        let sent = Bytes::from(compressed(compression, &["a", "b"]).to_vec());
        let rules = ProduceRules { compression: Some(compression), ..LENIENT };
        let valid = validate(sent.clone(), &rules).unwrap();
        assert_eq!(valid.to_vec(), sent);
        assert_eq!(valid.slices()[1].as_ptr(), sent[HEADER_SIZE..].as_ptr());
    }
}

#[test]
fn assigning_offsets_keeps_the_checksum_true() {
    let mut valid = batch(&["a", "b"]);
    valid.assign(Offset(40), LeaderEpoch(3));
    assert_eq!(values(&valid.to_vec()), [(40, "a".into()), (41, "b".into())]);
    assert_eq!(valid.header().leader_epoch(), Some(LeaderEpoch(3)));
    assert_eq!(valid.header().next_offset(), Offset(42));
}

#[test]
fn sequences_wrap_to_zero() {
    assert_eq!(idempotent(1, 0, i32::MAX - 1, &["a", "b", "c"]).header().last_sequence(), 0);
    assert_eq!(batch(&["a", "b"]).header().last_sequence(), -1);
}

#[test]
fn a_wrong_max_timestamp_is_corrected() {
    for compression in Compression::ALL {
        let sound = timed(compression, &[5, 9, 9, 7]);
        let valid = accept(patched(sound.to_vec(), MAX_TIMESTAMP, &[0xff; 8])).unwrap();
        assert_eq!(valid, sound);
        assert_eq!(valid.header().max_timestamp(), Timestamp(9));
    }
}

#[test]
fn misnumbered_records_are_numbered_anew() {
    let body = [12, 0, 0, 0, 1, 1, 0].repeat(3);
    for compression in Compression::ALL {
        let sent = with_body(compression, 3, &compress(compression, body.clone(), None));
        let valid = accept(sent).unwrap();
        assert_eq!(stamps(&valid), [(0, NOW.0), (1, NOW.0), (2, NOW.0)]);
        assert_eq!(valid.header().compression(), compression);
    }
}

#[test]
fn a_compacted_topic_names_each_record_without_a_key() {
    let mut builder = BatchBuilder::new(Compression::Lz4, NOW);
    for key in [None, Some(&b""[..]), None] {
        builder.push(key, None);
    }
    let rules = ProduceRules { requires_key: true, ..LENIENT };
    let error = check(&builder.finish(), rules).unwrap_err();
    assert_eq!((error.code(), indexes(&error)), (ErrorCode::InvalidRecord, vec![0, 2]));
    assert_eq!(check(&batch(&[""; 5000]), rules).unwrap_err().record_errors().len(), 1000);
}

#[test]
fn timestamps_must_be_within_the_bounds_or_absent() {
    let rules = ProduceRules {
        now: Timestamp(100),
        timestamp_before_max: Duration::from_millis(10),
        timestamp_after_max: Duration::from_millis(20),
        ..LENIENT
    };
    let error = check(&timed(Compression::None, &[89, 90, -1, 120, 121]), rules).unwrap_err();
    assert_eq!((error.code(), indexes(&error)), (ErrorCode::InvalidTimestamp, vec![0, 4]));
}

#[test]
fn log_append_time_replaces_any_timestamp() {
    let rules = ProduceRules {
        timestamp_type: TimestampType::LogAppendTime,
        timestamp_before_max: Duration::ZERO,
        ..LENIENT
    };
    for compression in [None, Some(Compression::Gzip)] {
        let rules = ProduceRules { compression, ..rules };
        let mut valid = check(&timed(Compression::None, &[1, 2]), rules).unwrap();
        assert_eq!(stamps(&valid), [(0, NOW.0), (1, NOW.0)]);
        assert_eq!(check(&valid, rules).unwrap_err().code(), ErrorCode::InvalidTimestamp);
        valid.set_log_append_time(Timestamp(77));
        assert_eq!(stamps(&valid), [(0, 77), (1, 77)]);
    }
}

#[test]
fn recompression_keeps_the_records_and_the_producer() {
    for (from, to) in
        Compression::ALL.into_iter().flat_map(|from| Compression::ALL.map(|to| (from, to)))
    {
        let build = |compression| {
            let builder = BatchBuilder::new(compression, NOW).transactional();
            let mut builder = builder.producer(ProducerId(7), ProducerEpoch(2), 11);
            builder.push_at(Timestamp(3), Some(b"k"), None, &[Header { key: b"h", value: None }]);
            builder.push(None, Some(b"v"));
            builder.finish()
        };
        let rules = ProduceRules { compression: Some(to), ..LENIENT };
        assert_eq!(check(&build(from), rules).unwrap(), build(to), "{from} to {to}");
    }
}

#[test]
fn recompression_uses_the_topics_level() {
    let text: String = (0..5000).map(|n| format!("{} ", n * n % 977)).collect();
    for (compression, fast, small) in [(Compression::Gzip, 1, 9), (Compression::Zstd, -50, 19)] {
        let size = |level| {
            let rules =
                ProduceRules { compression: Some(compression), level: Some(level), ..LENIENT };
            check(&batch(&[&text]), rules).unwrap().header().size()
        };
        assert!(size(small) < size(fast), "{compression}");
    }
}

#[test]
fn the_size_limit_holds_before_and_after_recompression() {
    let sent = compressed(Compression::Zstd, &[&"a".repeat(1000)]);
    let size = sent.header().size();
    let code = |max_message_bytes, compression| {
        check(&sent, ProduceRules { max_message_bytes, compression, ..LENIENT })
            .err()
            .map(|e| e.code())
    };
    assert_eq!(code(size, None), None);
    assert_eq!(code(size - 1, None), Some(ErrorCode::MessageTooLarge));
    assert_eq!(code(size, Some(Compression::None)), Some(ErrorCode::MessageTooLarge));
}

#[test]
fn zstd_needs_a_recent_request() {
    let rules = ProduceRules { accepts: Accepts::BatchWithoutZstd, ..LENIENT };
    let error = check(&compressed(Compression::Zstd, &["a"]), rules).unwrap_err();
    assert_eq!(error.code(), ErrorCode::UnsupportedCompressionType);
}

#[test]
fn a_budget_gives_up_on_what_expands_too_far() {
    let value = "a".repeat(3 << 20);
    for compression in Compression::ALL {
        let sent = Bytes::from(compressed(compression, &[&value]).to_vec());
        assert_eq!(validate_within(&sent, &LENIENT, &mut { Budget::REACTOR }), None);
        assert!(validate(sent, &LENIENT).is_ok());
    }
}

#[test]
fn a_budget_is_spent_across_batches() {
    let sent = Bytes::from(compressed(Compression::Zstd, &[&"a".repeat(600 << 10)]).to_vec());
    let mut budget = Budget::REACTOR;
    let done = [(); 5].map(|()| validate_within(&sent, &LENIENT, &mut budget).is_some());
    assert_eq!(done, [true, true, true, false, false]);
}

#[test]
fn a_batch_that_cannot_be_decompressed_spends_the_whole_budget() {
    let sent = with_body(Compression::Zstd, 1, b"not a frame").into();
    let mut budget = Budget::REACTOR;
    let verdict = validate_within(&sent, &LENIENT, &mut budget);
    assert!(matches!(verdict, Some(Err(InvalidBatch::Undecodable(..)))));
    assert_eq!(validate_within(&sent, &LENIENT, &mut budget), None);
}

#[test]
fn a_budget_never_covers_recompression() {
    let rules = ProduceRules { compression: Some(Compression::Zstd), ..LENIENT };
    let sent = batch(&["a"]).to_vec().into();
    assert_eq!(validate_within(&sent, &rules, &mut { Budget::REACTOR }), None);
}

use klamm_coordinator::testing::seeded;
use klamm_coordinator::{RawRecord, StateRecord};
use klamm_protocol::Timestamp;
use proptest::prelude::*;

use super::*;

const KEY: &[u8] = b"\0\0\0\x03txg";

/// What Kafka 4.3.1 wrote when a v2 transaction on two partitions was committed.
const PREPARE_COMMIT: &str = "0001 0000000000000071 0001 0000ea60 02 02 04747867 03 00000001 \
    00000000 00 000001a2ad8cc18d 000001a2ad8cc183 02 00 08 0000000000000071 02 02 0002";

fn bytes(hex: &str) -> Vec<u8> {
    let hex = hex.replace(' ', "");
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn raw(key: &[u8], value: &[u8]) -> RawRecord {
    RawRecord { key: key.into(), value: value.into(), ..RawRecord::default() }
}

fn decode(value: &[u8]) -> Option<Transaction> {
    Record::decode(&raw(KEY, value)).unwrap()?.1
}

fn encode(transaction: Transaction) -> Vec<u8> {
    let mut raw = RawRecord::default();
    Record("txg".into(), Some(transaction)).encode(&mut raw).unwrap();
    assert_eq!(raw.key, KEY);
    raw.value
}

fn prepared() -> Transaction {
    Transaction {
        producer: Producer::from_wire(113, 1),
        before_bump: None,
        previous_id: Some(ProducerId(113)),
        next_id: None,
        protocol: V2,
        timeout: TIMEOUT,
        state: State::Prepare(Commit),
        partitions: [0, 1].map(|index| TopicPartition::new("txg", index)).into(),
        started: Timestamp(0x1a2ad8cc183),
        updated: Timestamp(0x1a2ad8cc18d),
    }
}

#[test]
fn kafkas_record_is_read_and_written_alike() {
    assert_eq!(decode(&bytes(PREPARE_COMMIT)), Some(prepared()));
    let in_order = PREPARE_COMMIT.replace("00000001 00000000", "00000000 00000001");
    assert_eq!(encode(prepared()), bytes(&in_order));
}

#[test]
fn a_classic_transaction_is_written_in_version_0() {
    let classic = Transaction { protocol: Classic, previous_id: None, ..prepared() };
    let expected = "0000 0000000000000071 0001 0000ea60 02 00000001 0003747867 00000002 00000000 \
        00000001 000001a2ad8cc18d 000001a2ad8cc183";
    assert_eq!(encode(classic), bytes(expected));
}

#[test]
fn unknown_tags_are_ignored_and_unknown_versions_skipped() {
    let tagged = PREPARE_COMMIT.replace("02 00 08", "03 00 08") + "09 01 ff";
    assert_eq!(decode(&bytes(&tagged)), Some(prepared()));
    assert_eq!(decode(&bytes("0002 ff")), None);
    assert_eq!(Record::decode(&raw(b"\0\x01", b"")), Ok(None));
}

prop_compose! {
    fn transactions()(
        (id, epoch, millis, started, updated) in any::<(i64, i16, u16, i64, i64)>(),
        state in prop::sample::select(&State::ALL[..]),
        v2_ids in prop::option::of((-1..3i64, -1..3i64)),
        partitions in prop::collection::vec((prop::sample::select(&[1, 127, 249][..]), 0..500), 0..200),
    ) -> Transaction {
        let partitions = partitions.into_iter().filter(|_| state != State::Empty);
        Transaction {
            producer: Producer::from_wire(id, epoch),
            before_bump: None,
            previous_id: v2_ids.and_then(|(id, _)| ProducerId::from_wire(id)),
            next_id: v2_ids.and_then(|(_, id)| ProducerId::from_wire(id)),
            protocol: v2_ids.map_or(Classic, |_| V2),
            timeout: Duration::from_millis(millis.into()),
            state,
            partitions: partitions.map(|(length, index)| TopicPartition::new(&*"t".repeat(length), index)).collect(),
            started: Timestamp(started),
            updated: Timestamp(updated),
        }
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_record_reads_back_whole_or_not_at_all(transaction in transactions(), cut: prop::sample::Index) {
        let value = encode(transaction.clone());
        prop_assert_eq!(decode(&value), Some(transaction));
        let truncated = &value[..cut.index(value.len()).max(1)];
        prop_assert!(Record::decode(&raw(KEY, truncated)).is_err());
    }
}

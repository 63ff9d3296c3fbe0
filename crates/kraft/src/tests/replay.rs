//! Seeded histories, cut into snapshots and segments in every way that Kafka may leave them.

use std::collections::BTreeMap;

use fastrand::Rng;
use klamm_config::Properties;
use klamm_protocol::messages::kraft::*;
use klamm_protocol::{BrokerId, LeaderEpoch, Offset};

use super::rig::*;
use crate::error::Result;
use crate::image::{Image, TOPIC_RESOURCE};
use crate::metadata_log::{Contents, MetadataLog};
use crate::release::MetadataVersion;
use crate::replay::{Position, Replay};
use crate::testing::{batch, raw_batch, snapshot, voters_batch};

const SEEDS: u64 = 200;

/// By name, kept without the code under test.
type Model = BTreeMap<String, ModelTopic>;

#[derive(Clone, Debug, PartialEq)]
struct ModelTopic {
    number: u128,
    leader: i32,
    leader_epoch: i32,
    isr: Vec<i32>,
    config: Properties,
}

/// One batch, and how things stand after it.
struct Step {
    bytes: Vec<u8>,
    position: Position,
    model: Model,
    is_in_transaction: bool,
}

fn change(rng: &mut Rng, model: &mut Model) -> Vec<MetadataRecord> {
    let name = format!("topic-{}", rng.u8(..4));
    let Some(known) = model.get_mut(&name) else {
        let (number, config) = (rng.u64(..).into(), Properties::new());
        let records = topic(&name, number);
        model.insert(
            name,
            ModelTopic { number, leader: 1, leader_epoch: 0, isr: vec![1, 2, 3], config },
        );
        return records;
    };
    let topic_id = id(known.number);
    let changed = PartitionChangeRecord { topic_id, partition_id: 0, ..Default::default() };
    vec![match rng.u8(..6) {
        0 => {
            model.remove(&name);
            MetadataRecord::RemoveTopic(RemoveTopicRecord { topic_id })
        }
        1 => {
            (known.leader, known.leader_epoch) = (rng.i32(-1..=3), known.leader_epoch + 1);
            MetadataRecord::PartitionChange(changed.with_leader(known.leader))
        }
        2 => {
            known.isr = (1..=3).filter(|_| rng.bool()).collect();
            MetadataRecord::PartitionChange(changed.with_isr(Some(known.isr.clone())))
        }
        3 => {
            let key = rng.alphabetic().to_string();
            let key = known.config.pop_first().map_or(key, |(key, _)| key);
            setting(TOPIC_RESOURCE, &name, &key, None)
        }
        _ => {
            let (key, value) = (rng.char('a'..='c').to_string(), rng.u32(..).to_string());
            known.config.insert(key.clone(), value.clone());
            setting(TOPIC_RESOURCE, &name, &key, Some(&value))
        }
    }]
}

fn history(rng: &mut Rng) -> Vec<Step> {
    let (mut model, mut pending) = (Model::new(), None::<Model>);
    let (mut steps, mut offset, mut epoch) = (Vec::new(), 0, 1);
    for _ in 0..rng.usize(2..40) {
        epoch += i32::from(rng.u8(..8) == 0);
        let records = match (rng.u8(..8), pending.take()) {
            (0, None) => {
                pending = Some(model.clone());
                vec![MetadataRecord::BeginTransaction(Default::default())]
            }
            (0 | 1, Some(committed)) => {
                model = committed;
                vec![MetadataRecord::EndTransaction(Default::default())]
            }
            (2, Some(_)) => vec![MetadataRecord::AbortTransaction(Default::default())],
            (_, Some(open)) => change(rng, pending.insert(open)),
            (_, None) => change(rng, &mut model),
        };
        let bytes = batch(offset, epoch, &records);
        offset += records.len() as i64;
        let position = Position { epoch: LeaderEpoch(epoch), end_offset: Offset(offset) };
        steps.push(Step {
            bytes,
            position,
            model: model.clone(),
            is_in_transaction: pending.is_some(),
        });
    }
    steps
}

fn snapshot_of(model: &Model) -> Vec<u8> {
    let mut records = Vec::new();
    for (name, known) in model {
        records.push(topic(name, known.number).remove(0));
        let state =
            partition(known.number, 0).with_leader(known.leader).with_isr(known.isr.clone());
        records.push(MetadataRecord::Partition(state.with_leader_epoch(known.leader_epoch)));
        let settings = known.config.iter();
        records.extend(settings.map(|(key, text)| setting(TOPIC_RESOURCE, name, key, Some(text))));
    }
    snapshot(&records)
}

fn model_of(image: &Image) -> Model {
    let mut configs = image.configs.clone();
    let topics = image.topics.iter().map(|(topic_id, topic)| {
        let PartitionRecord { leader, leader_epoch, isr, .. } = topic.partitions[&0].clone();
        let config = configs.remove(&(TOPIC_RESOURCE, topic.name.clone())).unwrap_or_default();
        let number = topic_id.as_u128() - id(0).as_u128();
        (topic.name.clone(), ModelTopic { number, leader, leader_epoch, isr, config })
    });
    let model = topics.collect();
    assert_eq!(configs, BTreeMap::new(), "settings have outlived their topic");
    model
}

fn concatenated(steps: &[Step]) -> Vec<u8> {
    steps.iter().flat_map(|step| step.bytes.clone()).collect()
}

fn read(node: &Node) -> Result<Contents> {
    MetadataLog::find(&node.path("a"))?.read()
}

fn refusal(node: &Node) -> String {
    read(node).err().expect("the log is refused").to_string()
}

#[test]
fn any_snapshot_and_segments_give_the_metadata_of_the_whole_history() {
    for seed in 0..SEEDS {
        let (rng, node) = (&mut Rng::with_seed(seed), Node::formatted(1));
        let steps = history(rng);
        let mut covered = Offset(0);
        for step in steps.iter().filter(|step| !step.is_in_transaction && rng.u8(..10) == 0) {
            let Position { epoch, end_offset } = step.position;
            node.write_log(&snapshot_name(end_offset.0, epoch.0), snapshot_of(&step.model));
            covered = end_offset;
        }
        node.write_log(&format!("{}.part", snapshot_name(999, 99)), "being fetched");
        let mut base = Offset(0);
        for segment in steps.chunks(rng.usize(1..20)) {
            let end = segment.last().unwrap().position.end_offset;
            if end > covered || rng.bool() {
                node.write_log(&segment_name(base.0), concatenated(segment));
            }
            base = end;
        }
        let (contents, last) = (read(&node).unwrap(), steps.last().unwrap());
        assert_eq!(model_of(&contents.image), last.model, "seed {seed}");
        assert_eq!(contents.position, last.position, "seed {seed}");
    }
}

#[test]
fn a_torn_end_loses_only_the_batch_that_it_tears() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let steps = history(rng);
        let (torn, kept) = steps.split_last().unwrap();
        let mut bytes = concatenated(kept);
        bytes.extend(&torn.bytes[..rng.usize(..torn.bytes.len())]);
        let filler = if rng.bool() { 0 } else { 0xA5 };
        bytes.resize(bytes.len() + rng.usize(..200), filler);
        if bytes.starts_with(&concatenated(&steps)) {
            continue;
        }
        let mut replay = Replay::default();
        replay.add_segment(Offset(0), &bytes[..]).unwrap();
        assert_eq!(model_of(&replay.image), kept.last().unwrap().model, "seed {seed}");
        assert_eq!(replay.position, kept.last().unwrap().position, "seed {seed}");
    }
}

#[test]
fn a_flipped_bit_before_the_last_batch_never_changes_the_metadata_unnoticed() {
    let mut refused = 0;
    for seed in 0..SEEDS * 10 {
        let rng = &mut Rng::with_seed(seed);
        let steps = history(rng);
        let (mut bytes, last) = (concatenated(&steps), steps.last().unwrap());
        let place = rng.usize(..bytes.len() - last.bytes.len());
        bytes[place] ^= 1 << rng.u8(..8);
        let mut replay = Replay::default();
        match replay.add_segment(Offset(0), &bytes[..]) {
            Ok(_) => {
                assert_eq!(model_of(&replay.image), last.model, "seed {seed}");
                assert_eq!(replay.position, last.position, "seed {seed}");
            }
            Err(reason) => refused += u64::from(reason.contains("offset")),
        }
    }
    assert!(refused > SEEDS * 9, "{refused}");
}

#[test]
fn a_missing_segment_is_named_by_its_offsets() {
    let node = Node::alone(&topic("first", 1));
    node.write_log(&segment_name(5), batch(5, 1, &topic("third", 3)));
    let message = refusal(&node);
    assert!(message.contains("05.log") && message.contains("at offset 5"), "{message}");
    assert!(message.contains("ends at 2"), "{message}");
}

#[test]
fn only_the_last_segment_may_be_torn() {
    let mut bytes = batch(0, 1, &topic("first", 1));
    bytes.pop();
    let node = Node::with_log(1, &[1], &bytes);
    node.write_log(&segment_name(2), "");
    assert!(refusal(&node).ends_with("00.log\": the batch at byte 0 is damaged"));
}

#[test]
fn a_snapshot_without_its_footer_is_refused() {
    let node = Node::formatted(1);
    node.write_log(&snapshot_name(9, 1), batch(0, 0, &topic("first", 1)));
    assert!(refusal(&node).contains("cut short"));
}

#[test]
fn a_log_that_a_fetched_snapshot_has_replaced_is_passed_over() {
    let diverged = [batch(0, 1, &topic("old", 1)), batch(2, 1, &topic("lost", 2))].concat();
    let node = Node::with_log(1, &[1], &diverged);
    node.write_log(&snapshot_name(2, 3), snapshot(&topic("new", 3)));
    let contents = read(&node).unwrap();
    assert_eq!(Vec::from_iter(model_of(&contents.image).into_keys()), ["new"]);
    assert_eq!(contents.position, Position { epoch: LeaderEpoch(3), end_offset: Offset(2) });
}

#[test]
fn the_records_of_a_format_count_only_until_the_log_has_any() {
    let node = Node::with_log(1, &[1], &[]);
    node.write_log(&snapshot_name(0, 0), snapshot(&[credential("first", "salt")]));
    assert_eq!(read(&node).unwrap().image.credentials.len(), 1);
    node.write_log(&segment_name(0), batch(0, 1, &topic("first", 1)));
    assert_eq!(read(&node).unwrap().image.credentials.len(), 0);
}

#[test]
fn the_latest_voters_in_the_log_win_over_the_static_ones() {
    let log = [voters_batch(0, 1, &[1]), voters_batch(1, 1, &[1, 7])].concat();
    let voters = read(&Node::with_log(1, &[1, 2, 3], &log)).unwrap().voters;
    assert_eq!(voters, [BrokerId(1), BrokerId(7)].into());
}

#[test]
fn a_record_of_a_later_kafka_is_refused_by_its_offset() {
    for (value, reason) in [
        (vec![1, 30, 0, 0], "type 30 and version 0"),
        (vec![1, 3, 3, 0], "type 3 and version 3"),
        (vec![0, 2, 0, 0], "frame has version 0"),
        (vec![1, 2, 0, 9], "malformed"),
    ] {
        let no_op = vec![1, 20, 0, 0];
        let message = refusal(&Node::with_log(1, &[1], &raw_batch(0, 1, None, &[no_op, value])));
        assert!(
            message.contains("the record at offset 1") && message.contains(reason),
            "{message}"
        );
    }
}

#[test]
fn a_release_stands_for_its_last_metadata_version() {
    let parsed = |text| MetadataVersion::parse(text).map(|it| (it.to_string(), it.level()));
    assert_eq!(parsed("3.3"), Some(("3.3-IV3".into(), 7)));
    assert_eq!(parsed("3.7.2"), Some(("3.7-IV4".into(), 19)));
    assert_eq!(parsed("4.0-IV1"), Some(("4.0-IV1".into(), 23)));
    assert_eq!([parsed("3.3-IV2"), parsed("4.5"), parsed("")], [None, None, None]);
}

//! Edits a copy of the tree until its topics and assignments match the logs. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fastrand::Rng;
use klamm_config::Properties;
use klamm_protocol::{BrokerId, TopicId, TopicName};

use super::found::{self, FoundTopic};
use super::options::RebuildOptions;
use super::report::{RebuildReport, listed};
use super::scan::Scan;
use crate::Assignment;
use crate::random_id::random_id;
use crate::znode::{Path, kafka, path};

/// Under these, no broker's defaults can delete, compact or truncate a topic's records.
const KEEP_EVERYTHING: [(&str, &str); 4] = [
    ("retention.ms", "-1"),
    ("retention.bytes", "-1"),
    ("cleanup.policy", "delete"),
    ("unclean.leader.election.enable", "false"),
];

pub(super) struct TreeEditor<'a> {
    pub(super) znodes: &'a mut BTreeMap<String, String>,
    pub(super) options: &'a RebuildOptions,
    pub(super) report: &'a mut RebuildReport,
    pub(super) rng: Rng,
}

impl TreeEditor<'_> {
    /// The error is the reason to refuse the rebuild.
    pub(super) fn match_logs(&mut self, scans: &[Scan]) -> Result<(), String> {
        let is_deleted = |id| self.znodes.contains_key(&Path::Tombstone(id).to_string());
        let topics = found::topics(scans, is_deleted);
        for path in self.znodes.keys() {
            if let Some(Path::Topic(name)) = Path::parse(path)
                && !topics.contains_key(&name)
            {
                let note = "no scan has a log of it. Delete it if it was deleted after the backup";
                self.report.notes.push((name, note.to_owned()));
            }
        }
        for (name, found) in &topics {
            match self.stored_topic(name)? {
                None => self.add_topic(name, found)?,
                Some(stored) if is_same_topic(&stored, found) => {
                    self.update_topic(name, stored, found)?;
                }
                Some(_) => {
                    self.note(name, "it was deleted and created again after the backup".into());
                    let below = path::partitions_of(name);
                    self.znodes.retain(|path, _| !path.starts_with(&below));
                    self.znodes.remove(&Path::DeletionRequest(name.clone()).to_string());
                    self.add_topic(name, found)?;
                }
            }
            if !found.outdated_on.is_empty() {
                let brokers = listed(&found.outdated_on);
                self.note(name, format!("older logs of this name are not used, on {brokers}"));
            }
        }
        Ok(())
    }

    fn stored_topic(&self, name: &TopicName) -> Result<Option<kafka::Topic>, String> {
        let path = Path::Topic(name.clone()).to_string();
        let stored = self.znodes.get(&path).map(|text| kafka::Topic::decode(text.as_bytes()));
        stored.transpose().map_err(|reason| format!("the znode {path} is malformed: {reason}"))
    }

    fn add_topic(&mut self, name: &TopicName, found: &FoundTopic) -> Result<(), String> {
        let mut count = found.partition_count();
        let mut config: Properties =
            KEEP_EVERYTHING.map(|(key, value)| (key.into(), value.into())).into();
        if let Some(internal) = self.options.internal_topics.get(name) {
            // With another number of partitions, groups would be looked for in the wrong ones.
            if count < internal.partitions && !self.options.allows_missing {
                return Err(format!(
                    "the logs of {name} end at partition {}, but the settings give it {} \
                     partitions. Add the scans of the other brokers. If it had {count}, use \
                     --override to set its num.partitions to that. If the others are lost, use \
                     --allow-missing-partitions",
                    count - 1,
                    internal.partitions
                ));
            }
            count = count.max(internal.partitions);
            config = internal.config.clone();
        }
        let partitions = self.assign(name, found, 0..count)?;
        self.report.has_rebuilt_topic = true;
        self.put(Path::TopicConfig(name.clone()), kafka::Config::encode(&config));
        let id = found.id.unwrap_or_else(|| self.adoption_id());
        self.put(Path::Topic(name.clone()), kafka::Topic::encode(id, &partitions));
        let factors: BTreeSet<_> = partitions.iter().map(|it| it.replicas.len()).collect();
        self.note(name, format!("rebuilt. Partitions: {count}. Replicas: {}", listed(factors)));
        Ok(())
    }

    fn update_topic(
        &mut self,
        name: &TopicName,
        stored: kafka::Topic,
        found: &FoundTopic,
    ) -> Result<(), String> {
        let mut partitions = stored.partitions.clone();
        let (mut moved, mut without_log) = (Vec::new(), Vec::new());
        for (index, assignment) in partitions.iter_mut().enumerate() {
            let is_scanned = |id: &&BrokerId| self.report.brokers.contains(id);
            let unscanned =
                Vec::from_iter(assignment.replicas.iter().filter(|id| !is_scanned(id)).copied());
            self.report.unscanned.extend(&unscanned);
            let Some(holders) = found.holders(index) else {
                if !unscanned.is_empty() && !self.options.allows_missing {
                    return Err(format!(
                        "no scan has a log of {name}-{index}. Add the scans of brokers {}, or use \
                         --allow-missing-partitions",
                        listed(unscanned)
                    ));
                }
                without_log.push(index);
                continue;
            };
            let replicas = corrected(&assignment.replicas, holders, &self.report.brokers);
            if replicas != assignment.replicas {
                *assignment = replicas.into();
                moved.push(index);
            }
        }
        if !moved.is_empty() {
            self.note(name, format!("the replicas have changed for partitions {}", listed(moved)));
        }
        if !without_log.is_empty() {
            self.note(name, format!("no scan has a log of partitions {}", listed(without_log)));
        }
        let added = partitions.len()..found.partition_count();
        if !added.is_empty() && !name.is_internal() {
            self.note(name, format!("it has grown to {} partitions", added.end));
            partitions.extend(self.assign(name, found, added)?);
        }
        if partitions != stored.partitions {
            let id = stored.id.or(found.id).unwrap_or_else(|| self.adoption_id());
            self.put(Path::Topic(name.clone()), kafka::Topic::encode(id, &partitions));
        }
        Ok(())
    }

    /// Gives each partition to the brokers that have its logs. They take turns as preferred leader.
    fn assign(
        &mut self,
        name: &TopicName,
        found: &FoundTopic,
        indexes: Range<usize>,
    ) -> Result<Vec<Assignment>, String> {
        let missing: Vec<_> = indexes.clone().filter(|&it| found.holders(it).is_none()).collect();
        if !missing.is_empty() {
            let missing = listed(missing);
            if !self.options.allows_missing {
                return Err(format!(
                    "no scan has a log of these partitions of {name}: {missing:.200}. Add the \
                     scans of the other brokers, or use --allow-missing-partitions to make them \
                     empty"
                ));
            }
            self.note(name, format!("the records of partitions {missing} are LOST"));
        }
        let first_turn = self.rng.usize(..self.report.brokers.len());
        let assignments = indexes.map(|index| {
            let holders = found.holders(index).unwrap_or_else(|| found.most_holders());
            let mut replicas: Vec<_> = holders.iter().copied().collect();
            replicas.rotate_left((first_turn + index) % holders.len());
            Assignment::from(replicas)
        });
        Ok(assignments.collect())
    }

    /// For logs that have no id. They take this one when their brokers start.
    fn adoption_id(&mut self) -> TopicId {
        random_id(&mut self.rng).for_adoption()
    }

    fn put(&mut self, path: Path, data: Vec<u8>) {
        self.znodes.insert(path.to_string(), String::from_utf8(data).expect("JSON is text"));
    }

    fn note(&mut self, name: &TopicName, note: String) {
        self.report.notes.push((name.clone(), note));
    }
}

/// Old versions of Kafka wrote no ids, and then the name decides.
fn is_same_topic(stored: &kafka::Topic, found: &FoundTopic) -> bool {
    match (stored.id, found.id) {
        (Some(stored), Some(found)) => stored == found,
        _ => true,
    }
}

/// The stored replicas, less those whose scans show no log, and with every other broker that has one.
fn corrected(
    stored: &[BrokerId],
    holders: &BTreeSet<BrokerId>,
    scanned: &BTreeSet<BrokerId>,
) -> Vec<BrokerId> {
    let kept = stored.iter().filter(|id| holders.contains(id) || !scanned.contains(id));
    kept.chain(holders.iter().filter(|id| !stored.contains(id))).copied().collect()
}

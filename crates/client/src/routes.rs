//! Where brokers and leaders are, by the latest metadata.

use std::collections::{BTreeMap, HashMap};

use klamm_protocol::{BrokerId, TopicName, TopicPartition};

use crate::{Address, Metadata};

pub(crate) struct Routes {
    /// Whom to ask when any broker will do, the one that last answered first.
    contacts: Vec<Address>,
    brokers: BTreeMap<BrokerId, Address>,
    leaders: HashMap<TopicName, HashMap<i32, BrokerId>>,
}

impl Routes {
    pub(crate) fn new(bootstrap: Vec<Address>) -> Self {
        Self { contacts: bootstrap, brokers: BTreeMap::new(), leaders: HashMap::new() }
    }

    pub(crate) fn learn(&mut self, metadata: &Metadata) {
        self.brokers = metadata.brokers.iter().map(|it| (it.id, it.address.clone())).collect();
        for (name, topic) in &metadata.topics {
            let partitions = topic.iter().flat_map(|topic| &topic.partitions);
            let leaders: HashMap<_, _> =
                partitions.filter_map(|it| Some((it.index, it.leader?))).collect();
            if leaders.is_empty() {
                self.leaders.remove(name);
            } else {
                self.leaders.insert(name.clone(), leaders);
            }
        }
    }

    pub(crate) fn leader(&self, partition: &TopicPartition) -> Option<&Address> {
        self.brokers.get(self.leaders.get(&partition.topic)?.get(&partition.partition)?)
    }

    pub(crate) fn forget_leader(&mut self, partition: &TopicPartition) {
        if let Some(leaders) = self.leaders.get_mut(&partition.topic) {
            leaders.remove(&partition.partition);
        }
    }

    pub(crate) fn forget_leaders(&mut self) {
        self.leaders.clear();
    }

    pub(crate) fn knows_no_broker(&self) -> bool {
        self.brokers.is_empty()
    }

    pub(crate) fn candidates(&self) -> Vec<Address> {
        let others = self.brokers.values().filter(|it| !self.contacts.contains(it));
        self.contacts.iter().chain(others).cloned().collect()
    }

    pub(crate) fn prefer(&mut self, address: Address) {
        self.contacts.retain(|it| *it != address);
        self.contacts.insert(0, address);
    }
}

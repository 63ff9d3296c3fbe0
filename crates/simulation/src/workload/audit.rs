//! After the faults, a new client commits transactions, writes to every partition and reads all
//! that the cluster holds.

use std::collections::BTreeSet;

use klamm_protocol::TopicId;
use klamm_protocol::records::TxnProtocol;
use klamm_replication::Isolation;

use super::client::Client;
use super::consumer::{Consumer, list_end};
use super::{Setting, committer, operator, producer, transactor};
use crate::history::{Audit, Contents, Event, Group, record};
use crate::topics::{PartitionId, Slot, Topic};

/// `topic_ids` are those that the recreated topic has had.
pub(crate) async fn audit(setting: Setting, topic_ids: BTreeSet<TopicId>) {
    let (mut client, mut audit) = (Client::new(setting), Audit::default());
    operator::create(&mut client, &Topic::OF_USERS).await;
    let protocols = [TxnProtocol::Classic, TxnProtocol::V2];
    for protocol in protocols {
        transactor::commit_one(&mut client, protocol).await;
    }
    for slot in Topic::OF_USERS.into_iter().flat_map(Topic::slots) {
        while producer::send_plain(&mut client, slot, -1).await.is_err() {}
        audit.partitions.extend([read_all(&mut client, slot).await]);
    }
    let transactional = protocols.map(transactor::id_of);
    let mut groups = transactional.map(Group::Transactional).to_vec();
    let current = committer::recreated_id(&client);
    groups.extend(topic_ids.into_iter().filter(|id| Some(*id) != current).map(Group::Of));
    for group in groups.into_iter().chain([Group::Plain]) {
        while !audit.offsets.contains_key(&group) {
            audit.offsets.extend(committer::fetch(&mut client, group).await.map(|it| (group, it)));
        }
    }
    while committer::commit(&mut client, Group::Plain).await.is_err() {}
    record(Event::Audited(audit));
}

async fn read_all(client: &mut Client, slot: Slot) -> (PartitionId, Contents) {
    let (mut consumer, mut end) = (Consumer::default(), None);
    loop {
        let route = client.route(slot).await;
        let answer = match end {
            None => {
                list_end(client, route, Isolation::ReadUncommitted).await.map(|it| end = Some(it))
            }
            Some(end) if consumer.position >= end => return (route.partition, consumer.contents),
            Some(_) => consumer.poll(client, route).await.map(drop),
        };
        client.heed(slot, answer).await.ok();
    }
}

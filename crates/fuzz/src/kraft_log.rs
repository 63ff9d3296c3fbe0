//! The input is a snapshot of KRaft's log and a segment. Its first byte is the snapshot's end offset,
//! and the next two are the snapshot's length.

use fastrand::Rng;
use klamm_kraft::testing::{batch, snapshot, tree_of, voters_batch};
use klamm_metadata::Cluster;
use klamm_metadata::import::{Destination, Progress};
use klamm_protocol::messages::kraft::*;
use klamm_protocol::messages::text;
use klamm_protocol::records::Batch;
use klamm_protocol::{BrokerId, SystemClock, crc32c};
use klamm_store::MemoryStore;

use crate::block_on;

const CRC: std::ops::Range<usize> = 17..21;

pub fn check(input: &[u8]) -> Option<()> {
    let (&[end, high, low], files) = input.split_first_chunk()?;
    let (snapshot, segment) = files.split_at_checked(u16::from_be_bytes([high, low]).into())?;
    let tree = tree_of(&with_checksums(snapshot), end.into(), &with_checksums(segment)).ok()?;
    block_on(async {
        let store = MemoryStore::default().connect();
        let destination = Destination { store: &*store, cluster_id: "id", node: BrokerId(1) };
        destination.begin().await.unwrap();
        let Ok(Progress::Begun(turn)) = destination.progress().await else { panic!("not begun") };
        destination.write_tree(turn, &tree, &[].into()).await.unwrap();
        let clock = std::sync::Arc::new(SystemClock);
        let cluster = Cluster::start(store.clone(), Some("id"), clock, Rng::with_seed(1)).await;
        let image = cluster.expect("what is accepted can be written whole").image();
        let stored = klamm_store::children(&*store, &["/brokers/topics".into()]).await.unwrap();
        assert_eq!(image.topics().len(), stored.len(), "a topic's znode is malformed");
        assert!(image.topics().flat_map(|topic| &topic.partitions).all(|it| it.state.is_some()));
    });
    Some(())
}

fn with_checksums(file: &[u8]) -> Vec<u8> {
    let (mut file, mut start) = (file.to_vec(), 0);
    while let Ok(batch) = Batch::parse(&file[start..]) {
        let end = start + batch.as_bytes().len();
        let crc = crc32c(&[&file[start + CRC.end..end]]);
        file[start..][CRC].copy_from_slice(&crc.to_be_bytes());
        start = end;
    }
    file
}

pub fn seeds() -> Vec<Vec<u8>> {
    use MetadataRecord as R;
    let (name, brokers) = (text("orders"), vec![1, 2]);
    let partition = PartitionRecord { partition_id: 0, leader_epoch: 0, ..Default::default() };
    let topic = [
        R::Topic(TopicRecord::default().with_name(name.clone())),
        R::Partition(partition.with_replicas(brokers.clone()).with_isr(brokers)),
    ];
    let change = PartitionChangeRecord { partition_id: 0, leader: 2, ..Default::default() };
    let user = QuotaEntityPart { entity_type: text("user"), entity_name: Some(text("a")) };
    let later = [
        R::PartitionChange(change.with_isr(Some(vec![2]))),
        R::BeginTransaction(Default::default()),
        R::Config(ConfigRecord {
            resource_type: 2,
            resource_name: name.clone(),
            name: text("retention.ms"),
            value: Some(text("1")),
        }),
        R::EndTransaction(Default::default()),
        R::AccessControlEntry(AccessControlEntryRecord {
            resource_type: 2,
            resource_name: name,
            pattern_type: 3,
            principal: text("User:a"),
            operation: 3,
            permission_type: 3,
            ..Default::default()
        }),
        R::ClientQuota(ClientQuotaRecord::default().with_entity(vec![user]).with_key(text("k"))),
        R::UserScramCredential(
            UserScramCredentialRecord::default().with_name(text("a")).with_mechanism(1),
        ),
        R::DelegationToken(DelegationTokenRecord::default().with_token_id(text("t"))),
        R::FeatureLevel(FeatureLevelRecord { name: text("group.version"), feature_level: 1 }),
        R::ProducerIds(ProducerIdsRecord::default().with_next_producer_id(1000)),
        R::ClearElr(Default::default()),
    ];
    let segment = [batch(0, 1, &topic), voters_batch(2, 1, &[1]), batch(3, 2, &later)].concat();
    let input = |end: u8, snapshot: Vec<u8>| {
        [&[end][..], &(snapshot.len() as u16).to_be_bytes(), &snapshot, &segment].concat()
    };
    vec![input(0, snapshot(&[])), input(2, snapshot(&topic))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seeded_mutations_are_refused_or_imported_whole() {
        let (seeds, mut rng, mut accepted) = (seeds(), Rng::with_seed(1), 0);
        for _ in 0..10_000 {
            let mut input = rng.choice(&seeds).unwrap().clone();
            for _ in 0..rng.u8(1..4) {
                let (place, any) = (rng.usize(..input.len()), rng.u8(..));
                input[place] = rng.choice([0, 1, 0x7f, 0xff, any]).unwrap();
            }
            accepted += u32::from(check(&input).is_some());
        }
        assert!((100..9_900).contains(&accepted), "{accepted}");
    }
}

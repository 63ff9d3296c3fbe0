//! The input has a line for each write to the tree: `PATH DATA` writes a znode, and `PATH` deletes
//! one. One broker follows the writes, and another starts after the last.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use klamm_coordinator::testing::RuntimeClock;
use klamm_metadata::acl::{PatternType, ResourceType};
use klamm_metadata::{Cluster, ClusterImage, Store, Topic, check_topic_name};
use klamm_store::{MemoryStore, Op};

pub fn check(input: &[u8]) -> Option<()> {
    crate::block_on(follow(str::from_utf8(input).ok()?))
}

async fn follow(lines: &str) -> Option<()> {
    let tree = MemoryStore::default();
    let (cluster, writer) = (start(&tree).await, tree.connect());
    let mut has_history = false;
    for line in lines.lines() {
        let ops = operations(&*writer, line).await?;
        // A malformed znode leaves its last good content in use, which a new broker never saw.
        has_history |= matches!(ops[..], [Op::Set { .. }]);
        let older = cluster.image();
        writer.multi(&ops).await.ok()?;
        let image = cluster.sync().await.unwrap();
        check_topics(&image, &older);
        check_acls(&image);
    }
    if !has_history {
        check_agreement(&cluster.image(), &start(&tree).await.image());
    }
    Some(())
}

async fn start(tree: &MemoryStore) -> Cluster {
    Cluster::start(tree.connect(), None, RuntimeClock::start(), Rng::with_seed(1)).await.unwrap()
}

/// The multi for one line, which creates any missing parents. `None` if ZooKeeper would refuse the
/// path, or if it is the cluster's id, whose change stops the mirror by design.
async fn operations(store: &dyn Store, line: &str) -> Option<Vec<Op>> {
    let (path, data) = line.split_once(' ').map_or((line, None), |(path, data)| (path, Some(data)));
    let is_legal =
        |name: &str| !matches!(name, "" | "." | "..") && !name.contains(char::is_control);
    if !path.strip_prefix('/')?.split('/').all(is_legal) || path == "/cluster/id" {
        return None;
    }
    let Some(data) = data else { return Some(vec![Op::delete(path, None)]) };
    let ends = path.match_indices('/').skip(1).map(|(end, _)| end).chain([path.len()]);
    let lineage: Vec<_> = ends.map(|end| path[..end].to_owned()).collect();
    let existing = store.read(&lineage).await.unwrap().iter().flatten().count();
    Some(match lineage[existing..].split_last() {
        None => vec![Op::set(path, data, None)],
        Some((_, parents)) => {
            let parents = parents.iter().map(|parent| Op::create(parent, ""));
            parents.chain([Op::create(path, data)]).collect()
        }
    })
}

fn check_topics(image: &ClusterImage, older: &ClusterImage) {
    for topic in image.topics() {
        assert!(check_topic_name(&topic.name).is_ok() && !image.is_deleted(topic.id));
        assert_eq!(image.topic_by_id(topic.id), Some(topic));
        assert!(!topic.partitions.is_empty());
        for (partition, index) in topic.partitions.iter().zip(0..) {
            let distinct: BTreeSet<_> = partition.replicas.iter().filter(|id| id.0 >= 0).collect();
            assert!(!distinct.is_empty() && distinct.len() == partition.replicas.len());
            assert_eq!(partition.index, index);
        }
    }
    let changed = image.topics_changed_since(older);
    for name in image.topics().chain(older.topics()).map(|topic| &topic.name) {
        assert!(changed.contains(name) || image.topic(name) == older.topic(name));
    }
}

/// The search for prefixes finds what a walk over every pattern does.
fn check_acls(image: &ClusterImage) {
    let patterns = || image.acls().of_type(ResourceType::Topic).map(|(pattern, _)| pattern);
    for name in patterns().map(|pattern| pattern.name) {
        let prefixed = patterns().filter(|pattern| pattern.pattern_type == PatternType::Prefixed);
        let walked = prefixed.map(|it| it.name).filter(|prefix| name.starts_with(&**prefix));
        let found = image.acls().prefixes_of(ResourceType::Topic, &name);
        let found: BTreeSet<_> = found.map(|(prefix, _)| prefix.clone()).collect();
        assert_eq!(found, walked.collect::<BTreeSet<_>>());
    }
}

fn check_agreement(followed: &ClusterImage, fresh: &ClusterImage) {
    assert!(followed.brokers().eq(fresh.brokers()));
    assert_eq!(followed.controller(), fresh.controller());
    assert_eq!(followed.quotas(), fresh.quotas());
    assert_eq!(followed.has_per_request_quotas(), fresh.has_per_request_quotas());
    // Of two znodes with one id, each broker lists the first that it saw, until the id is kept.
    let is_settled = |topic: &&Arc<Topic>| {
        followed.pending_work_of(&topic.name).is_none()
            && fresh.pending_work_of(&topic.name).is_none()
    };
    assert!(followed.topics().filter(is_settled).eq(fresh.topics().filter(is_settled)));
}

/// Each line is a multi, and the first has the zxid 2.
pub fn seeds() -> Vec<Vec<u8>> {
    let broker = r#"/brokers/ids/1 {"rack":"r","endpoints":["A://h:9"],"listener_security_protocol_map":{"A":"SSL"}}
/klamm/incarnations/1-2 {"version":1,"inherits":[1],"stopping":false,"offline":{"ID":[0]},"log_ends":{"ID":[[0,1,-1,5]]}}
/klamm/admitted/1 {"version":1,"incarnation":2}
/controller {"brokerid":1}"#;
    let topic = r#"/brokers/topics/t.a {"topic_id":"ID","partitions":{"0":[1,2]},"adding_replicas":{"0":[2]}}
/klamm/topics/ID {"version":1,"name":"t.a","czxid":2}
/brokers/topics/t.a/partitions/0/state {"controller_epoch":1,"leader":1,"leader_epoch":0,"isr":[1]}
/klamm/topics/ID/0 {"version":1,"leader_epoch":0,"eligible":[2],"min_isr":2,"config_zxid":0}
/config/topics/t.a {"config":{"retention.ms":"1"}}"#;
    let deletion = r#"/brokers/topics/u {"topic_id":"ID","partitions":{"0":[1]}}
/admin/delete_topics/u {}
/klamm/deleted/ID {"version":1,"name":"u","czxid":2}
/klamm/deleted/ID/1 {}
/brokers/topics/u"#;
    let security = r#"/config/users/a%40b {"config":{"producer_byte_rate":"1024"}}
/config/ips/10.0.0.1 {"config":{"connection_creation_rate":"5"}}
/config/clients/<default> {"config":{"request_percentage":"5.5"}}
/kafka-acl/Topic/abc {"version":1,"acls":[{"principal":"User:a","permissionType":"Deny","operation":"Read","host":"*"}]}
/kafka-acl-extended/prefixed/Topic/ab {}
/kafka-acl-extended/prefixed/Topic/aa {}"#;
    let with_id = |lines: &str| lines.replace("ID", "AAAAAAAAAAAAAAAAAAAAAg").into_bytes();
    [broker, topic, deletion, security].map(with_id).into()
}

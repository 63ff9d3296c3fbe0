//! The limit on the names under one znode.

use std::time::Duration;

use futures_util::future::join_all;
use klamm_config::Properties;
use klamm_metadata::{
    Change, Cluster, ConfigResource, EntityName, QuotaEntity, Store, WriteOutcome, export_tree,
    import_tree,
};
use klamm_store::testing::list;
use klamm_store::{MemoryStore, Op, WriteFault};

use crate::support::start;

const GROUPS: &str = "/klamm/groups";

/// Seven such names fit in a listing.
fn long_name(number: usize) -> String {
    format!("{number}{}", "x".repeat(500_000))
}

async fn configure_group(cluster: &Cluster, name: String) -> WriteOutcome {
    set_group_config(cluster, name, &some_setting()).await
}

fn some_setting() -> Properties {
    [("key".into(), "value".into())].into()
}

async fn set_group_config(cluster: &Cluster, name: String, config: &Properties) -> WriteOutcome {
    let group = ConfigResource::Group(name);
    let change = Change::set_config(&cluster.sync().await.unwrap(), &group, config);
    cluster.commit(&[change]).await.unwrap().remove(0)
}

#[tokio::test(start_paused = true)]
async fn brokers_that_write_at_once_cannot_pass_the_limit_together() {
    for seed in 0..5 {
        let ensemble = MemoryStore::default();
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut brokers = Vec::new();
        for _ in 0..5 {
            let (client, mut rng) = (ensemble.connect(), rng.fork());
            client.set_jitter(move || Duration::from_millis(rng.u64(..3)));
            brokers.push(start(client).await);
        }

        let writes = (0..10).map(|number| configure_group(&brokers[number % 5], long_name(number)));
        let outcomes = join_all(writes).await;

        let full = WriteOutcome::ListingFull { parent: GROUPS.into() };
        assert_eq!(outcomes.iter().filter(|outcome| **outcome == full).count(), 3, "seed {seed}");
        assert_eq!(list(&*ensemble.connect(), GROUPS).await.len(), 7, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn write_that_took_the_last_room_unheard_is_not_told_that_there_is_none() {
    let client = MemoryStore::default().connect();
    let cluster = start(client.clone()).await;
    for number in 0..6 {
        assert_eq!(configure_group(&cluster, long_name(number)).await, WriteOutcome::Applied);
    }

    client.inject(WriteFault::LoseReply);
    let outcome = configure_group(&cluster, long_name(6)).await;

    assert!(matches!(outcome, WriteOutcome::Refused { .. }));
    assert_eq!(list(&*client, GROUPS).await.len(), 7);
}

#[tokio::test(start_paused = true)]
async fn tree_past_the_limit_can_be_moved_and_changed_but_not_grown() {
    let (source, target) = (MemoryStore::default().connect(), MemoryStore::default().connect());
    start(source.clone()).await;
    for number in 0..9 {
        let path = format!("{GROUPS}/{}", long_name(number));
        source.multi(&[Op::create(path, r#"{"version":1,"config":{}}"#)]).await.unwrap();
    }

    import_tree(&*target, &export_tree(&*source).await.unwrap()).await.unwrap();
    let cluster = start(target).await;

    assert_eq!(configure_group(&cluster, long_name(8)).await, WriteOutcome::Applied);
    let refused = configure_group(&cluster, "new".into()).await;
    assert_eq!(refused, WriteOutcome::ListingFull { parent: GROUPS.into() });
}

#[tokio::test(start_paused = true)]
async fn removing_the_last_setting_makes_room_even_if_replies_are_lost() {
    for lost_replies in 0..4 {
        let client = MemoryStore::default().connect();
        let cluster = start(client.clone()).await;
        for number in 0..7 {
            assert_eq!(configure_group(&cluster, long_name(number)).await, WriteOutcome::Applied);
        }

        (0..lost_replies).for_each(|_| client.inject(WriteFault::LoseReply));
        set_group_config(&cluster, long_name(0), &Properties::new()).await;

        assert_eq!(list(&*client, GROUPS).await.len(), 6, "{lost_replies} lost replies");
    }
}

#[tokio::test(start_paused = true)]
async fn user_has_a_znode_exactly_while_it_or_one_of_its_client_ids_has_settings() {
    let name = |text: &str| EntityName::Given(text.into());
    // "u-2" sorts between the znode of "u" and its children.
    let users = ["u", "u-2"];
    let entities = users.map(|user| {
        let with_client = |client| QuotaEntity::UserAndClient(name(user), name(client));
        [QuotaEntity::User(name(user)), with_client("a"), with_client("b")]
    });
    let client = MemoryStore::default().connect();
    let cluster = start(client.clone()).await;
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..200 {
        let image = cluster.sync().await.unwrap();
        let (mut changes, mut expected) = (Vec::new(), Vec::new());
        for entity in entities.as_flattened() {
            let mut config = image.entity_config(entity).clone();
            if rng.bool() {
                config = if rng.u8(..3) == 0 { some_setting() } else { Properties::new() };
            }
            if config != *image.entity_config(entity) {
                changes.push(Change::set_entity_config(&image, entity, &config));
            }
            expected.push((entity, config));
        }

        // A user's first write is refused if the same commit creates its znode as a parent.
        let outcomes = cluster.commit(&changes).await.unwrap();

        let image = cluster.sync().await.unwrap();
        if outcomes.iter().all(|outcome| *outcome == WriteOutcome::Applied) {
            for (entity, config) in expected {
                assert_eq!(*image.entity_config(entity), config, "round {round}");
            }
        }
        let listed = list(&*client, "/config/users").await;
        for (user, entities) in users.iter().zip(&entities) {
            let has_settings = entities.iter().any(|it| !image.entity_config(it).is_empty());
            assert_eq!(listed.contains(&user.to_string()), has_settings, "round {round}");
        }
    }
}

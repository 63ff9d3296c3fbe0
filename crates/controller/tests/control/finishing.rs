//! The end of the way back to Kafka.

use klamm_controller::{Direction, FeatureUpdate, Mode, take_over};
use klamm_metadata::{Change, Feature, Phase, WriteOutcome};
use klamm_protocol::ApiError;
use klamm_store::Op;

use crate::kafka::{open, register_kafka};
use crate::world::{TIMEOUT, World};

async fn raise_group_version(world: &World, mode: Mode) -> Result<(), ApiError> {
    let update = FeatureUpdate { name: "group.version", level: 1, direction: Some(Direction::Up) };
    world.admin.update_features(&[update], mode, TIMEOUT).await
}

fn levels(world: &World) -> [i16; 4] {
    Feature::ALL.map(|feature| world.image().feature_level(feature))
}

#[tokio::test(start_paused = true)]
async fn finishing_turns_everything_on_and_the_lock_is_no_sign_of_kafka() {
    let world = open().await;

    world.admin.finish_migration().await.unwrap();
    world.admin.finish_migration().await.unwrap();
    take_over(&world.observer.cluster).await.unwrap();

    assert_eq!(levels(&world), [1, 2, 2, 1]);
    assert!(world.image().is_kafka_locked_out() && world.image().is_taken_over());
    assert_eq!(world.image().phase(), Phase::Finished);
}

#[tokio::test(start_paused = true)]
async fn no_feature_is_raised_while_a_kafka_broker_is_registered() {
    let world = open().await;
    let _kafka = register_kafka(&world, 7).await;

    for outcome in [
        world.admin.finish_migration().await,
        raise_group_version(&world, Mode::Apply).await,
        raise_group_version(&world, Mode::ValidateOnly).await,
    ] {
        assert!(outcome.unwrap_err().message.starts_with("Broker 7 runs Kafka"));
    }
    assert!(levels(&world) == [0; 4] && !world.image().is_kafka_locked_out());
}

#[tokio::test(start_paused = true)]
async fn raising_one_feature_locks_kafka_out_even_with_a_broker_down() {
    let mut world = open().await;
    world.crash(3).await;

    let refusal = world.admin.finish_migration().await.unwrap_err();
    raise_group_version(&world, Mode::Apply).await.unwrap();

    assert!(refusal.message.starts_with("Broker 3 is down"));
    assert!(levels(&world) == [1, 0, 0, 0] && world.image().is_kafka_locked_out());
    assert_eq!(world.list("/brokers/ids").await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn kafka_broker_that_returns_after_the_decision_makes_the_write_fail() {
    for was_down in [true, false] {
        let mut world = open().await;
        world.kill_controller().await;
        if was_down {
            world.crash(3).await;
        }
        let late = Change::default().locking_kafka_out(&world.image());
        if !was_down {
            world.crash(3).await;
        }
        let _kafka = register_kafka(&world, 3).await;

        let outcomes = world.observer.cluster.commit(&[late]).await.unwrap();

        assert!(matches!(outcomes[..], [WriteOutcome::Refused { .. }]));
    }
}

#[tokio::test(start_paused = true)]
async fn lock_is_not_written_while_a_broker_of_release_0_1_0_could_misread_it() {
    let world = open().await;
    world.write(&[Op::create("/klamm/admitted/4", r#"{"version":1,"incarnation":1}"#)]).await;

    let refusal = world.admin.finish_migration().await.unwrap_err();
    raise_group_version(&world, Mode::Apply).await.unwrap();

    assert!(refusal.message.starts_with("Broker 4 has an older release"));
    assert!(levels(&world) == [1, 0, 0, 0] && !world.image().is_kafka_locked_out());
    assert_eq!(world.image().phase(), Phase::Finished);
}

//! Each run of a broker is a new incarnation.

use klamm_store::Op;

use klamm_protocol::{BrokerId, LeaderEpoch};

use crate::world::{STATE_PATH, TOPIC, World, settle};

#[tokio::test(start_paused = true)]
async fn restart_that_the_controller_did_not_see_is_a_death_and_a_birth() {
    let mut world = World::with_topic(1).await;
    world.controller.client.disconnect();
    world.kill(1).await;
    world.start(1).await;
    assert!(!world.image().broker(BrokerId(1)).unwrap().admitted);

    world.controller.client.reconnect();
    let is_admitted =
        |image: &klamm_metadata::ClusterImage| image.broker(BrokerId(1)).unwrap().admitted;
    let image = world.brokers[&1].0.cluster.wait_for(is_admitted).await;

    let state = image.topic(TOPIC).unwrap().partitions[0].state.clone().unwrap();
    assert_eq!((state.leader, state.leader_epoch), (Some(BrokerId(2)), LeaderEpoch(1)));
    assert!(!state.isr.contains(&BrokerId(1)));
}

#[tokio::test(start_paused = true)]
async fn broker_is_not_admitted_while_a_write_that_evicts_its_former_self_is_refused() {
    let mut world = World::with_topic(1).await;
    world.controller.client.disconnect();
    world.kill(3).await;
    world.start(3).await;
    // The leader keeps writing, each time just before the controller's write arrives.
    world.controller.client.set_latency(std::time::Duration::from_millis(10));
    world.controller.client.reconnect();
    let state = world.read(STATE_PATH).await.unwrap().to_string();
    let rewrite = [Op::set(STATE_PATH, state, None)];
    for _ in 0..200 {
        klamm_metadata::Store::multi(&*world.observer.client, &rewrite).await.unwrap();
        tokio::time::sleep(std::time::Duration::from_millis(3)).await;
    }
    assert!(!world.image().broker(BrokerId(3)).unwrap().admitted);

    settle().await;
    assert!(world.image().broker(BrokerId(3)).unwrap().admitted);
    assert_eq!(world.led(), (1, vec![1, 2]));
}

#[tokio::test(start_paused = true)]
async fn clean_stop_after_an_unnoticed_crash_does_not_hide_the_loss() {
    let mut world = World::with_topic(1).await;
    world.set_isr(&[1]).await;
    world.kill_controller().await;

    world.kill(1).await;
    world.launch(1).await;
    world.exit_cleanly(1).await;
    world.launch(1).await;
    world.start_controller().await;
    settle().await;

    assert_eq!((world.led().0, world.eligible()), (-1, vec![]));
}

#[tokio::test(start_paused = true)]
async fn broker_whose_session_expires_registers_again_and_keeps_its_eligibility() {
    let mut world = World::with_topic(1).await;
    world.set_isr(&[1]).await;
    let first = world.incarnation(1);
    world.kill_controller().await;

    for _ in 0..2 {
        world.brokers[&1].0.client.expire();
        settle().await;
    }
    world.start_controller().await;
    settle().await;

    assert!(world.incarnation(1) > first);
    assert_eq!(world.led(), (1, vec![1]));
}

#[tokio::test(start_paused = true)]
async fn broker_registers_again_if_half_its_registration_is_deleted_by_hand() {
    let world = World::new(1).await;
    for path in ["/brokers/ids/1", "/klamm/incarnations/1-{}"] {
        let before = world.incarnation(1);

        world.write(&[Op::delete(path.replace("{}", &before.to_string()), None)]).await;

        assert!(
            world.incarnation(1) > before && world.image().broker(BrokerId(1)).unwrap().admitted
        );
        assert_eq!(
            world.list("/klamm/incarnations").await,
            [format!("1-{}", world.incarnation(1))]
        );
    }
}

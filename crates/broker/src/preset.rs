//! Creates the users and topics that a container's variables ask for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::PresetTopic;
use klamm_controller::{Mode, NewTopic};
use klamm_metadata::history::{Actor, Entry, Series};
use klamm_protocol::ErrorCode;
use klamm_security::sasl::scram::{Edits, ITERATIONS};

use crate::services::Services;

const CREATE_TIMEOUT: Duration = Duration::from_secs(30);

/// Does what can be done now. The future that it returns creates the topics that need more
/// brokers, as those come.
pub(crate) async fn apply(services: &Arc<Services>) -> impl Future<Output = ()> + use<> {
    set_passwords(services).await;
    let (services, mut seen) = (services.clone(), services.cluster.image());
    let mut waiting = create(&services, services.config().preset.topics.clone()).await;
    for topic in &waiting {
        tracing::info!("Topic {:?} will be created when enough brokers are up", topic.name);
    }
    async move {
        while !waiting.is_empty() {
            seen = services.cluster.wait_for(|image| image.brokers_changed_since(&seen)).await;
            waiting = create(&services, waiting).await;
        }
    }
}

async fn set_passwords(services: &Services) {
    let config = services.config();
    let passwords: BTreeMap<_, _> = config.preset.users.iter().cloned().collect();
    if passwords.is_empty() {
        return;
    }
    let edits = passwords.into_iter().map(|(name, password)| {
        let edits = Edits::set_password(&name, password.expose(), *ITERATIONS.start());
        (name, edits)
    });
    let edits: Vec<_> = services.authentication.compute(move || edits.collect()).await;
    let results = services.admin.alter_users(&edits, Edits::apply).await;
    for ((name, _), result) in edits.iter().zip(results) {
        match result {
            Ok(()) => audit(
                services,
                Entry::new(format!("Set the SCRAM credentials of the user {name:?}")),
            ),
            Err(error) => tracing::error!("Cannot set the SCRAM password of {name:?}: {error}"),
        }
    }
}

/// Returns the topics that have more replicas than there are brokers.
async fn create(services: &Services, topics: Vec<PresetTopic>) -> Vec<PresetTopic> {
    let mut waiting = Vec::new();
    for topic in topics {
        let new = NewTopic {
            partitions: topic.partitions,
            replication_factor: topic.replication_factor,
            config: topic.config.clone(),
            ..NewTopic::named(topic.name.as_str())
        };
        match services.admin.create_topics(vec![new], Mode::Apply, CREATE_TIMEOUT).await.remove(0) {
            Ok(_) => audit(
                services,
                Entry {
                    topics: vec![topic.name.clone()],
                    ..Entry::new(format!("Create the topic {:?}", topic.name))
                },
            ),
            Err(error) if error.code == ErrorCode::TopicAlreadyExists => {}
            Err(error) if error.code == ErrorCode::InvalidReplicationFactor => waiting.push(topic),
            Err(error) => tracing::error!("Cannot create topic {:?}: {error}", topic.name),
        }
    }
    waiting
}

fn audit(services: &Services, entry: Entry) {
    let actor = Some(Actor { client_id: "the container's variables".into(), ..Actor::default() });
    services.node.recorder.record(Series::Changes, Entry { actor, outcome: "ok".into(), ..entry });
}

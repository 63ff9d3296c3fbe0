//! Finds the broker for a request, and tries again when that changes.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use kafka_protocol::protocol::Request;
use klamm_protocol::messages::FindCoordinatorRequest;
use klamm_protocol::{BrokerId, ErrorCode, TopicName, TopicPartition};

use crate::client::wire;
use crate::error::only;
use crate::retry::Retries;
use crate::{Address, Client, Each, Error, Metadata, Node, Result};

/// Keys in one request. They keep its reply within the limit on a message's fields.
pub(crate) const PARTITIONS_AT_ONCE: usize = 10_000;
const GROUPS_AT_ONCE: usize = 250;

/// A kind of coordinator, by its number in FindCoordinator.
#[derive(Clone, Copy)]
pub(crate) enum Coordinator {
    Group = 0,
    Transaction = 1,
}

impl Client {
    /// Sends a request to one broker after another, until one can be reached.
    pub(crate) async fn send_to_any<R: Request>(&self, request: &R) -> Result<R::Response> {
        self.ask_any(|address| async move { self.send(&address, request).await }).await
    }

    /// Asks one broker after another, until one has a lasting answer.
    pub(crate) async fn ask_any<V, F>(&self, ask: impl Fn(Address) -> F) -> Result<V>
    where
        F: Future<Output = Result<V>>,
    {
        let candidates = self.routes.lock().candidates();
        let mut first_error = None;
        for address in candidates {
            match ask(address.clone()).await {
                Ok(response) => {
                    self.routes.lock().prefer(address);
                    return Ok(response);
                }
                Err(error) if error.is_retriable() => first_error = first_error.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        Err(first_error.unwrap_or_else(|| ErrorCode::BrokerNotAvailable.into()))
    }

    /// Sends a request once to the controller, as Kafka on ZooKeeper needs, or else to any broker.
    pub(crate) async fn send_to_controller<R: Request>(&self, request: &R) -> Result<R::Response> {
        if !self.seeks_controller {
            return self.send_to_any(request).await;
        }
        let cluster = self.ask_metadata(Some(&[]), false).await?;
        match cluster.controller.and_then(|id| cluster.broker(id)) {
            Some(controller) => self.send(&controller.address, request).await,
            None => self.send_to_any(request).await,
        }
    }

    /// Sends a request once to this broker, or else to any.
    pub(crate) async fn send_home<R: Request>(
        &self,
        home: Option<BrokerId>,
        request: &R,
    ) -> Result<R::Response> {
        let Some(id) = home else { return self.send_to_any(request).await };
        self.send(&self.address_of(id).await?, request).await
    }

    /// Asks once.
    pub(crate) async fn address_of(&self, id: BrokerId) -> Result<Address> {
        let cluster = self.ask_metadata(Some(&[]), false).await?;
        let broker = cluster.broker(id).ok_or_else(|| Error::Refused {
            code: ErrorCode::BrokerNotAvailable,
            message: Some(format!("Broker {id} is not running.")),
        })?;
        Ok(broker.address.clone())
    }

    /// Asks every live broker, each with `ask`.
    pub(crate) async fn ask_every_broker<V, F>(
        &self,
        ask: impl Fn(Address) -> F,
    ) -> Result<Each<BrokerId, V>>
    where
        F: Future<Output = Result<V>>,
    {
        let ask = &ask;
        let answers = self.cluster().await?.brokers.into_iter().map(|broker| async move {
            (broker.id, self.retry(|| ask(broker.address.clone())).await)
        });
        Ok(join_all(answers).await.into_iter().collect())
    }

    /// Asks the leaders of `partitions`, each about its own.
    pub(crate) async fn ask_leaders<V, F>(
        &self,
        partitions: Vec<TopicPartition>,
        ask: impl Fn(Address, Vec<TopicPartition>) -> F,
    ) -> Each<TopicPartition, V>
    where
        F: Future<Output = Result<Each<TopicPartition, V>>>,
    {
        let ask = &ask;
        let ask_and_learn = |leader, partitions: Vec<TopicPartition>| async move {
            let results = complete(partitions.clone(), ask(leader, partitions).await);
            let mut routes = self.routes.lock();
            for (partition, result) in &results {
                if result.as_ref().is_err_and(Error::is_retriable) {
                    routes.forget_leader(partition);
                }
            }
            Ok(results)
        };
        self.scatter(partitions, PARTITIONS_AT_ONCE, |keys| self.leaders(keys), ask_and_learn).await
    }

    /// Asks the coordinators of `groups`, each about its own.
    pub(crate) async fn ask_coordinators<V, F>(
        &self,
        groups: &[String],
        ask: impl Fn(Node, Vec<String>) -> F,
    ) -> Each<String, V>
    where
        F: Future<Output = Result<Each<String, V>>>,
    {
        self.ask_coordinators_of(Coordinator::Group, groups, ask).await
    }

    /// As [`Self::ask_coordinators`], for groups or for transactional ids.
    pub(crate) async fn ask_coordinators_of<V, F>(
        &self,
        kind: Coordinator,
        ids: &[String],
        ask: impl Fn(Node, Vec<String>) -> F,
    ) -> Each<String, V>
    where
        F: Future<Output = Result<Each<String, V>>>,
    {
        self.scatter(ids.to_vec(), GROUPS_AT_ONCE, |keys| self.coordinators(kind, keys), ask).await
    }

    /// Asks each broker about the keys that `locate` finds there, `at_once` in a request. Keys that
    /// meet a passing failure go round again.
    pub(crate) async fn scatter<K: Ord + Clone, B: Ord + Clone, V, L, F>(
        &self,
        mut keys: Vec<K>,
        at_once: usize,
        locate: impl Fn(Vec<K>) -> L,
        ask: impl Fn(B, Vec<K>) -> F,
    ) -> Each<K, V>
    where
        L: Future<Output = Each<K, B>>,
        F: Future<Output = Result<Each<K, V>>>,
    {
        let (mut results, mut retries) = (Each::new(), Retries::new(self.patience));
        while !keys.is_empty() {
            let mut shares = BTreeMap::<B, Vec<K>>::new();
            for (key, place) in locate(keys.clone()).await {
                match place {
                    Ok(broker) => shares.entry(broker).or_default().push(key),
                    Err(error) => drop(results.insert(key, Err(error))),
                }
            }
            let asked =
                shares.into_iter().map(|(broker, keys)| in_turn(broker, keys, at_once, &ask));
            results.extend(join_all(asked).await.into_iter().flatten());
            keys.retain(|key| results[key].as_ref().is_err_and(Error::is_retriable));
            if !keys.is_empty() && !retries.pause().await {
                break;
            }
        }
        results
    }

    /// Asks for metadata, once, only about topics with a partition whose leader is not known.
    async fn leaders(&self, partitions: Vec<TopicPartition>) -> Each<TopicPartition, Address> {
        let unknown: BTreeSet<_> = {
            let routes = self.routes.lock();
            let unknown = partitions.iter().filter(|it| routes.leader(it).is_none());
            unknown.map(|it| it.topic.clone()).collect()
        };
        let unknown = Vec::from_iter(unknown);
        let mut fresh = Ok(Metadata::default());
        if !unknown.is_empty() {
            fresh = self.ask_metadata(Some(&unknown), false).await;
        }
        let routes = self.routes.lock();
        let why_not = |partition: &TopicPartition| match &fresh {
            Ok(metadata) => match metadata.topics.get(&partition.topic) {
                Some(Err(error)) => error.clone(),
                Some(Ok(topic)) if topic.partition(partition.partition).is_none() => {
                    ErrorCode::UnknownTopicOrPartition.into()
                }
                _ => ErrorCode::LeaderNotAvailable.into(),
            },
            Err(error) => error.clone(),
        };
        let find = |it: TopicPartition| {
            let leader = routes.leader(&it).cloned().ok_or_else(|| why_not(&it));
            (it, leader)
        };
        partitions.into_iter().map(find).collect()
    }

    /// Asks once.
    pub(crate) async fn coordinator(&self, group: &str) -> Result<Address> {
        self.coordinator_of(Coordinator::Group, group).await
    }

    /// Asks once.
    pub(crate) async fn coordinator_of(&self, kind: Coordinator, id: &str) -> Result<Address> {
        Ok(only(self.coordinators(kind, vec![id.into()]).await)?.address)
    }

    async fn coordinators(&self, kind: Coordinator, ids: Vec<String>) -> Each<String, Node> {
        let find = |(), ids: Vec<String>| async move {
            let keys = ids.iter().map(|id| wire(id)).collect();
            let request = FindCoordinatorRequest::default()
                .with_key_type(kind as i8)
                .with_coordinator_keys(keys);
            let found = self.send_to_any(&request).await?.coordinators.into_iter().map(|it| {
                let address = Address::from_wire(&it.host, it.port);
                let node = Node { id: it.node_id.into(), address, rack: None };
                (it.key.to_string(), Error::check(it.error_code).map(|()| node))
            });
            Ok(found.collect())
        };
        in_turn((), ids, PARTITIONS_AT_ONCE, &find).await
    }
}

/// The `locate` of [`Client::scatter`] for keys that all go to one place.
pub(crate) async fn together<K: Ord>(keys: Vec<K>) -> Each<K, ()> {
    keys.into_iter().map(|key| (key, Ok(()))).collect()
}

/// Asks one broker about `keys`. Once a request fails as a whole, the rest are not sent.
async fn in_turn<K: Ord + Clone, B: Clone, V, F>(
    broker: B,
    keys: Vec<K>,
    at_once: usize,
    ask: &impl Fn(B, Vec<K>) -> F,
) -> Each<K, V>
where
    F: Future<Output = Result<Each<K, V>>>,
{
    let (mut results, mut failure) = (Each::new(), None);
    for keys in keys.chunks(at_once) {
        let answer = match failure {
            Some(error) => Err(error),
            None => ask(broker.clone(), keys.to_vec()).await,
        };
        failure = answer.as_ref().err().cloned();
        results.extend(complete(keys.to_vec(), answer));
    }
    results
}

/// A result for each of `keys`, and for no other.
fn complete<K: Ord, V>(keys: Vec<K>, mut answer: Result<Each<K, V>>) -> Each<K, V> {
    let pick = |key: K| {
        let result = match &mut answer {
            Ok(results) => results.remove(&key).unwrap_or_else(|| Err(Error::unanswered())),
            Err(error) => Err(error.clone()),
        };
        (key, result)
    };
    keys.into_iter().map(pick).collect()
}

/// Nests what is said of partitions under their topics, as requests do.
pub(crate) fn by_topic<P, T>(
    partitions: impl IntoIterator<Item = (TopicPartition, P)>,
    topic: impl Fn(klamm_protocol::messages::TopicName, Vec<P>) -> T,
) -> Vec<T> {
    let mut topics = BTreeMap::<TopicName, Vec<P>>::new();
    for (partition, item) in partitions {
        topics.entry(partition.topic).or_default().push(item);
    }
    topics.into_iter().map(|(name, items)| topic((&name).into(), items)).collect()
}

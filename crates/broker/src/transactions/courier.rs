//! Carries small requests to other brokers: at once, or together if the connections are all busy.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::protocol::Request;
use klamm_connection::{Peer, PeerError};
use klamm_protocol::{BrokerId, ErrorCode};
use klamm_replication::Replicas;
use klamm_transactions::Outcomes;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::timeout;

/// Connections to one broker. With several, an errand that must wait does not hold up all others.
const LANES: usize = 4;

const MAX_BATCH: usize = 256;

/// Longer than any errand is kept waiting by the broker that serves it.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(30);

/// One transaction's part of a request. Carrying it out twice does no harm.
pub(super) trait Errand: Send + Sized + 'static {
    type Request: Request<Response: Send> + Send + Sync;
    const VERSION: i16;

    fn request(errands: Vec<Self>) -> Self::Request;

    /// The error code of each partition of each errand, in the order of the request.
    fn codes(response: <Self::Request as Request>::Response) -> Vec<Vec<i16>>;
}

type Answer = oneshot::Sender<Vec<i16>>;

pub(super) struct Courier<E> {
    replicas: Arc<Replicas>,
    routes: Arc<Mutex<BTreeMap<BrokerId, Route<E>>>>,
    lanes: Mutex<JoinSet<()>>,
}

/// The way to one broker.
struct Route<E> {
    waiting: VecDeque<(E, Answer)>,
    /// The lanes that are not at work, each with its connection if it has one.
    idle: Vec<Option<Peer>>,
}

impl<E: Errand> Courier<E> {
    pub(super) fn new(replicas: Arc<Replicas>) -> Self {
        Self { replicas, routes: Arc::default(), lanes: Mutex::default() }
    }

    /// Returns an outcome for each of the errand's `partitions`. With no answer by the time that
    /// `given_up` completes, that is `NetworkException`.
    pub(super) async fn send(
        &self,
        broker: BrokerId,
        errand: E,
        partitions: usize,
        given_up: impl Future,
    ) -> Outcomes {
        let answer = tokio::select! {
            biased;
            answer = self.enqueue(broker, errand) => answer.ok(),
            _ = given_up => None,
        };
        match answer.filter(|codes| codes.len() == partitions) {
            Some(codes) => codes.into_iter().map(outcome).collect(),
            None => vec![Err(ErrorCode::NetworkException); partitions],
        }
    }

    fn enqueue(&self, broker: BrokerId, errand: E) -> oneshot::Receiver<Vec<i16>> {
        let (sender, answer) = oneshot::channel();
        let mut routes = self.routes.lock();
        let route = routes.entry(broker).or_insert_with(|| Route {
            waiting: VecDeque::new(),
            idle: (0..LANES).map(|_| None).collect(),
        });
        route.waiting.push_back((errand, sender));
        if let Some(peer) = route.idle.pop() {
            let (replicas, routes) = (self.replicas.clone(), self.routes.clone());
            let mut lanes = self.lanes.lock();
            while lanes.try_join_next().is_some() {}
            lanes.spawn(Lane { broker, peer, replicas, routes }.run());
        }
        answer
    }
}

fn outcome(code: i16) -> Result<(), ErrorCode> {
    ErrorCode::try_from_code(code).map_or(Ok(()), Err)
}

struct Lane<E> {
    broker: BrokerId,
    peer: Option<Peer>,
    replicas: Arc<Replicas>,
    routes: Arc<Mutex<BTreeMap<BrokerId, Route<E>>>>,
}

impl<E: Errand> Lane<E> {
    async fn run(mut self) {
        while let Some((errands, senders)) = self.next_batch() {
            let exchanged = timeout(EXCHANGE_TIMEOUT, self.deliver(&E::request(errands))).await;
            match exchanged.unwrap_or(Err(PeerError::TimedOut)) {
                Ok(answers) => {
                    senders.into_iter().zip(answers).for_each(|(to, codes)| drop(to.send(codes)));
                }
                Err(error) => tracing::debug!("Cannot reach broker {}: {error}", self.broker),
            }
        }
    }

    /// Takes errands that someone still waits for. If there are none, the lane goes idle.
    fn next_batch(&mut self) -> Option<(Vec<E>, Vec<Answer>)> {
        let mut routes = self.routes.lock();
        let route = routes.get_mut(&self.broker)?;
        let waiting = std::iter::from_fn(|| route.waiting.pop_front());
        let batch: (Vec<_>, _) = waiting.filter(|(_, to)| !to.is_closed()).take(MAX_BATCH).unzip();
        if batch.0.is_empty() {
            route.idle.push(self.peer.take());
            return None;
        }
        Some(batch)
    }

    async fn deliver(&mut self, request: &E::Request) -> Result<Vec<Vec<i16>>, PeerError> {
        // The other broker may have closed a connection while it was idle.
        if let Some(peer) = self.peer.take()
            && let Ok(answers) = self.exchange(peer, request).await
        {
            return Ok(answers);
        }
        let peer = self.replicas.connect(self.broker).await?;
        self.exchange(peer, request).await
    }

    async fn exchange(
        &mut self,
        mut peer: Peer,
        request: &E::Request,
    ) -> Result<Vec<Vec<i16>>, PeerError> {
        peer.send(request, E::VERSION).await?;
        let response = peer.receive::<E::Request>(E::VERSION).await?;
        self.peer = Some(peer);
        Ok(E::codes(response))
    }
}

//! Sends small requests to other brokers: at once, or together if several are under way already.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::protocol::Request;
use klamm_node::Node;
use klamm_peer::PeerError;
use klamm_protocol::{BrokerId, ErrorCode};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::transaction::Outcomes;

/// Requests under way to one broker. With several, one that must wait does not hold up all others.
const MAX_IN_FLIGHT: usize = 4;

const MAX_PARTS: usize = 256;

/// Longer than the broker that serves such a request ever keeps it waiting.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// One transaction's part of a request. Carrying it out twice does no harm.
pub(crate) trait RequestPart: Send + Sized + 'static {
    type Request: Request<Response: Send> + Send + Sync;
    const VERSIONS: RangeInclusive<i16>;

    fn request(parts: Vec<Self>) -> Self::Request;

    /// The error code of each partition of each part, in the order of the request.
    fn codes(response: <Self::Request as Request>::Response) -> Vec<Vec<i16>>;
}

type CodeSender = oneshot::Sender<Vec<i16>>;

pub(crate) struct Batcher<Part> {
    node: Arc<Node>,
    queues: Mutex<BTreeMap<BrokerId, Queue<Part>>>,
}

/// What is on its way to one broker.
struct Queue<Part> {
    waiting: VecDeque<(Part, CodeSender)>,
    in_flight: usize,
}

impl<Part: RequestPart> Batcher<Part> {
    pub(crate) fn new(node: Arc<Node>) -> Arc<Self> {
        Arc::new(Self { node, queues: Mutex::default() })
    }

    /// Returns an outcome for each of the part's `partitions`. With no answer by the time that
    /// `given_up` completes, that is `NetworkException`.
    pub(crate) async fn send(
        self: &Arc<Self>,
        broker: BrokerId,
        part: Part,
        partitions: usize,
        given_up: impl Future,
    ) -> Outcomes {
        let codes = tokio::select! {
            biased;
            codes = self.enqueue(broker, part) => codes.ok(),
            _ = given_up => None,
        };
        match codes {
            Some(codes) if codes.len() == partitions => codes.into_iter().map(outcome).collect(),
            _ => vec![Err(ErrorCode::NetworkException); partitions],
        }
    }

    fn enqueue(self: &Arc<Self>, broker: BrokerId, part: Part) -> oneshot::Receiver<Vec<i16>> {
        let (sender, codes) = oneshot::channel();
        let mut queues = self.queues.lock();
        let queue =
            queues.entry(broker).or_insert(Queue { waiting: VecDeque::new(), in_flight: 0 });
        queue.waiting.push_back((part, sender));
        if queue.in_flight < MAX_IN_FLIGHT {
            queue.in_flight += 1;
            self.node.supervisor.spawn_job("request to a broker", self.clone().send_queue(broker));
        }
        codes
    }

    async fn send_queue(self: Arc<Self>, broker: BrokerId) {
        while let Some((parts, senders)) = self.next_batch(broker) {
            let request = Part::request(parts);
            let call =
                timeout(REQUEST_TIMEOUT, self.node.peers.call(broker, &request, Part::VERSIONS));
            match call.await.unwrap_or(Err(PeerError::TimedOut)) {
                Ok(response) => {
                    for (sender, codes) in senders.into_iter().zip(Part::codes(response)) {
                        let _ = sender.send(codes);
                    }
                }
                Err(error) => tracing::debug!("Cannot reach broker {broker}: {error}"),
            }
        }
    }

    /// Takes parts that someone still waits for. If there are none, the caller stops sending.
    fn next_batch(&self, broker: BrokerId) -> Option<(Vec<Part>, Vec<CodeSender>)> {
        let mut queues = self.queues.lock();
        let queue = queues.get_mut(&broker).expect("a queue is never removed");
        let waiting = std::iter::from_fn(|| queue.waiting.pop_front());
        let wanted = waiting.filter(|(_, sender)| !sender.is_closed());
        let (parts, senders): (Vec<_>, _) = wanted.take(MAX_PARTS).unzip();
        if parts.is_empty() {
            queue.in_flight -= 1;
            return None;
        }
        Some((parts, senders))
    }
}

fn outcome(code: i16) -> Result<(), ErrorCode> {
    ErrorCode::try_from_code(code).map_or(Ok(()), Err)
}

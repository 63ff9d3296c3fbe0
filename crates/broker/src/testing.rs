//! A broker without sockets, for the simulation.

use std::io;
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_util::future::poll_fn;
use klamm_config::BrokerConfig;
use klamm_log::FileRange;
use klamm_peer::Stream;
use klamm_replication::Replicas;
use parking_lot::Mutex;
use tokio::io::{AsyncBufRead, AsyncWrite, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

pub use crate::machine::Machine;
use crate::network::{BufferPool, Client, More, Transport, serve};
use crate::{Broker, BrokerError};

/// Starts a broker that binds nothing, and serves `connections` as its inter-broker listener's.
pub async fn start(
    machine: Machine,
    mut config: BrokerConfig,
    mut connections: mpsc::UnboundedReceiver<Box<dyn Stream>>,
) -> Result<Broker, BrokerError> {
    config.listeners.clear();
    let listener = config.inter_broker_listener.clone();
    let mut broker = Broker::start_on(machine, config).await?;
    let (services, pool) = (broker.services.clone(), Arc::new(BufferPool::default()));
    let accept = async move {
        let mut tasks = JoinSet::new();
        while let Some(stream) = connections.recv().await {
            let client = Client::new((Ipv4Addr::LOCALHOST, 0).into(), listener.clone());
            let transport = Piped(Mutex::new(BufReader::new(stream)));
            let (services, pool) = (services.clone(), pool.clone());
            tasks.spawn(async move { serve(&services, &pool, &client, &transport).await });
        }
    };
    broker.tasks.push(broker.services.node.supervisor.spawn("accept loop", accept));
    Ok(broker)
}

pub fn replicas(broker: &Broker) -> Arc<Replicas> {
    broker.services.replicas.clone()
}

struct Piped(Mutex<BufReader<Box<dyn Stream>>>);

impl Transport for Piped {
    async fn readable(&self) -> io::Result<()> {
        poll_fn(|task| Pin::new(&mut *self.0.lock()).poll_fill_buf(task).map_ok(drop)).await
    }

    fn try_receive(&self, buffer: &mut impl bytes::BufMut) -> io::Result<usize> {
        let mut reader = self.0.lock();
        let polled = Pin::new(&mut *reader).poll_fill_buf(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(arrived) = polled? else { return Err(io::ErrorKind::WouldBlock.into()) };
        let count = arrived.len().min(buffer.remaining_mut());
        buffer.put_slice(&arrived[..count]);
        Pin::new(&mut *reader).consume(count);
        Ok(count)
    }

    async fn send(&self, bytes: &[u8], _: More) -> io::Result<usize> {
        poll_fn(|task| Pin::new(&mut *self.0.lock()).poll_write(task, bytes)).await
    }

    async fn send_file(&self, range: &FileRange, skip: usize) -> io::Result<usize> {
        self.send(&range.read()?[skip..], More::Nothing).await
    }
}

//! Keeps connections busy with requests that were encoded beforehand.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use bytes::Bytes;
use klamm_protocol::messages::TopicName;

use crate::error::Result;
use crate::link::{self, BrokerConnection};
use crate::run::{Client, End, Run};

#[derive(clap::Args)]
pub(crate) struct Topic {
    #[arg(long)]
    topic: String,
    /// The leader of each partition, in order.
    #[arg(long, required = true, value_delimiter = ',')]
    leaders: Vec<SocketAddr>,
    /// For more partitions than `--leaders` lists: the list repeats.
    #[arg(long)]
    partitions: Option<usize>,
}

impl Topic {
    pub(crate) fn name(&self) -> TopicName {
        TopicName(self.topic.clone().into())
    }

    pub(crate) fn partitions(&self) -> usize {
        self.partitions.unwrap_or(self.leaders.len())
    }

    pub(crate) fn leader(&self, partition: usize) -> SocketAddr {
        self.leaders[partition % self.leaders.len()]
    }
}

#[derive(clap::Args)]
pub(crate) struct Load {
    #[command(flatten)]
    topic: Topic,
    #[command(flatten)]
    run: Run,
    /// By default, one for each partition.
    #[arg(long)]
    connections: Option<usize>,
    /// Requests that a connection keeps unanswered.
    #[arg(long)]
    in_flight: usize,
    /// Connects with TLS, and trusts the certificate in this PEM file.
    #[arg(long)]
    trust: Option<PathBuf>,
}

/// The frames that one partition or group is sent, in a cycle.
pub(crate) type Script = Vec<Vec<u8>>;

impl Load {
    pub(crate) async fn run(
        &self,
        records_per_request: usize,
        script: impl Fn(&TopicName, i32) -> Result<Script>,
        check: impl Fn(Bytes) -> Result<()> + Copy + Send + 'static,
    ) -> Result<()> {
        let name = self.topic.name();
        let tls = self.trust.as_deref().map(link::tls).transpose()?;
        let leaders: Vec<_> =
            (0..self.topic.partitions()).map(|it| self.topic.leader(it)).collect();
        let mut clients = Vec::new();
        for (leader, partitions) in
            assign_connections(&leaders, self.connections.unwrap_or(leaders.len()))
        {
            let scripts = partitions.into_iter().map(|partition| script(&name, partition as i32));
            let scripts = scripts.collect::<Result<_>>()?;
            let link = BrokerConnection::open(leader, tls.as_ref()).await?;
            clients.push(ScriptedClient { link, scripts, in_flight: self.in_flight, check });
        }
        self.run.time(clients, records_per_request).await
    }
}

/// Divides partitions or groups among connections. `owners` has the broker of each of them. Returns
/// each connection's broker and its indexes into `owners`. A broker gets connections in proportion
/// to what it owns, and at least one.
pub(crate) fn assign_connections(
    owners: &[SocketAddr],
    connections: usize,
) -> Vec<(SocketAddr, Vec<usize>)> {
    let mut by_broker = BTreeMap::<_, Vec<_>>::new();
    for (place, &broker) in owners.iter().enumerate() {
        by_broker.entry(broker).or_default().push(place);
    }
    let mut shares = Vec::new();
    for (broker, places) in by_broker {
        let connections = (connections * places.len() / owners.len()).max(1);
        shares.extend((0..connections).map(|connection| {
            let from_first = &places[connection % places.len()..];
            (broker, from_first.iter().copied().step_by(connections).collect())
        }));
    }
    shares
}

/// One connection, which sends the next frame of each script in turn and checks each reply.
pub(crate) struct ScriptedClient<F> {
    pub(crate) link: BrokerConnection,
    pub(crate) scripts: Vec<Script>,
    pub(crate) in_flight: usize,
    pub(crate) check: F,
}

impl<F: Fn(Bytes) -> Result<()> + Send + 'static> Client for ScriptedClient<F> {
    async fn work(&mut self, end: End) -> Result<usize> {
        let (mut sent, mut answered) = (0, 0);
        loop {
            while sent - answered < self.in_flight {
                let round = sent / self.scripts.len();
                if end.is_reached(round) {
                    break;
                }
                let script = &self.scripts[sent % self.scripts.len()];
                // One write for each, as stock clients do.
                self.link.send(&script[round % script.len()]).await?;
                sent += 1;
            }
            if answered == sent {
                return Ok(answered);
            }
            let reply = self.link.receive().await?;
            (self.check)(reply)?;
            answered += 1;
        }
    }
}

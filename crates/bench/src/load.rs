//! Keeps one connection for each partition busy, and reports how much was done.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::Result;
use crate::frames::Connection;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("end").required(true))]
pub(crate) struct Load {
    #[arg(long)]
    topic: String,
    /// The leader of each partition, in order.
    #[arg(long, required = true, value_delimiter = ',')]
    leaders: Vec<SocketAddr>,
    /// Requests that a connection keeps unanswered.
    #[arg(long)]
    in_flight: usize,
    /// Stops after this many requests to each partition.
    #[arg(long, group = "end")]
    requests: Option<usize>,
    /// Stops after this long.
    #[arg(long, group = "end")]
    seconds: Option<f64>,
}

/// What one connection sends, in a cycle, and how it judges a reply.
pub(crate) trait Script: Send + Sync + 'static {
    fn requests(&self) -> &[Vec<u8>];
    fn check(&self, reply: Bytes) -> Result<()>;
}

impl Load {
    /// Prints, as JSON, the requests answered, the records that they moved and the time taken.
    pub(crate) async fn run<S: Script>(
        &self,
        records_per_request: usize,
        script: impl Fn(TopicName, i32) -> Result<S>,
    ) -> Result<()> {
        let topic = TopicName(StrBytes::from_string(self.topic.clone()));
        let mut partitions = Vec::new();
        for (partition, leader) in (0..).zip(&self.leaders) {
            let connection = Connection::new(TcpStream::connect(leader).await?)?;
            partitions.push((connection, script(topic.clone(), partition)?));
        }

        let start = Instant::now();
        let duration = self.seconds.map(Duration::try_from_secs_f64).transpose()?;
        let pace = Pace {
            in_flight: self.in_flight,
            requests: self.requests.unwrap_or(usize::MAX),
            deadline: duration.map(|duration| start + duration),
        };
        let mut tasks: JoinSet<_> = partitions
            .into_iter()
            .map(|(connection, script)| drive(connection, script, pace))
            .collect();
        let mut requests = 0;
        while let Some(answered) = tasks.join_next().await {
            requests += answered??;
        }
        let (records, seconds) = (requests * records_per_request, start.elapsed().as_secs_f64());
        println!(r#"{{"requests": {requests}, "records": {records}, "seconds": {seconds}}}"#);
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Pace {
    in_flight: usize,
    requests: usize,
    deadline: Option<Instant>,
}

async fn drive(mut connection: Connection, script: impl Script, pace: Pace) -> Result<usize> {
    let requests = script.requests();
    let (mut sent, mut answered) = (0, 0);
    loop {
        let has_time = pace.deadline.is_none_or(|deadline| Instant::now() < deadline);
        while has_time && sent < pace.requests && sent - answered < pace.in_flight {
            // One write for each, as stock clients do.
            connection.socket.write_all(&requests[sent % requests.len()]).await?;
            sent += 1;
        }
        if answered == sent {
            return Ok(answered);
        }
        script.check(connection.receive().await?.ok_or("the broker closed the connection")?)?;
        answered += 1;
    }
}

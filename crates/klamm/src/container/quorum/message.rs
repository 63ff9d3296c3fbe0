//! What one node asks of another's controller port, after any login, and the answer.
//!
//! Each is one frame of Kafka's that holds JSON. Once a request for one of ZooKeeper's ports is
//! granted, the connection carries ZooKeeper's own bytes.

use std::io;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// Enough for a large OAuth token.
const MAX_FRAME_BYTES: u32 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Service {
    /// The voter's [`Status`], and no connection.
    Status,
    /// ZooKeeper's port for brokers.
    Client,
    /// The port on which ZooKeeper's leader serves its followers.
    Quorum,
    /// The port on which ZooKeeper's servers exchange votes.
    Election,
}

/// Where a voter is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    /// The cluster's metadata is still in its embedded store.
    Embedded,
    /// The metadata may still be in KRaft's log, on its volume.
    Importing,
    Starting,
    /// Its broker serves, from ZooKeeper's tree.
    Serving,
    /// Its broker is handing over, for which it needs the other voters.
    Stopping,
    Stopped,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub(super) service: Service,
    pub(super) cluster_id: Option<String>,
    /// How many voters the caller knows, and which of them it takes the other side for.
    pub(super) voters: usize,
    pub(super) voter: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Status {
    pub(super) node_id: i32,
    pub(super) phase: Phase,
    /// Its ZooKeeper leads or follows a majority.
    pub(super) has_majority: bool,
    /// The epoch, if this voter leads the others.
    pub(super) leads_in: Option<i32>,
}

/// Only [`Service::Status`] is answered with one. The reason for a refusal is for the caller's log.
pub(super) type Reply = Result<Option<Status>, String>;

/// Reads no further than the frame's end.
pub(super) async fn read_frame(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Bytes> {
    let size = stream.read_u32().await?;
    if size > MAX_FRAME_BYTES {
        return Err(io::Error::other("it sent no frame of Kafka's protocol"));
    }
    let mut frame = vec![0; size as usize];
    stream.read_exact(&mut frame).await?;
    Ok(frame.into())
}

pub(super) async fn send(
    stream: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let size = u32::try_from(json.len()).map_err(io::Error::other)?;
    stream.write_all(&[&size.to_be_bytes()[..], &json].concat()).await?;
    stream.flush().await
}

//! What the relays and the controller's port do alike with sockets.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use klamm_peer::Stream;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, copy, split};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long one direction may go on after the other has ended. A host that has lost power never
/// closes its side.
const LINGER: Duration = Duration::from_secs(2);

pub(super) async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok((socket, address)) if socket.set_nodelay(true).is_ok() => return (socket, address),
            Ok(_) => {}
            // The process may be out of descriptors for now.
            Err(_) => sleep(ACCEPT_PAUSE).await,
        }
    }
}

/// Copies both ways until either side closes or fails. ZooKeeper then connects again by itself.
pub(super) async fn join(left: impl Stream, right: impl Stream) {
    let ((from_left, to_left), (from_right, to_right)) = (split(left), split(right));
    let mut forth = Box::pin(forward(from_left, to_right));
    let mut back = Box::pin(forward(from_right, to_left));
    tokio::select! {
        _ = &mut forth => drop(timeout(LINGER, back).await),
        _ = &mut back => drop(timeout(LINGER, forth).await),
    }
}

async fn forward(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let copied = copy(&mut from, &mut to).await;
    to.shutdown().await.and(copied.map(drop))
}

//! Keeps a ZooKeeper session: waits for the ensemble to come up, and replaces one that expires.

use std::time::Duration;

use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};
use zookeeper_client::{Client, Error, SessionInfo, SessionState};

use super::ZooKeeperAccess;

/// The client's own back-off has no cap, so a new session is sought in short attempts.
const ATTEMPT_PAUSE: Duration = Duration::from_millis(250);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(30);
/// After this, a session that could not be closed is left to expire.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Target {
    pub(super) connect: String,
    pub(super) session_timeout: Duration,
    pub(super) access: ZooKeeperAccess,
}

#[derive(Clone)]
pub(super) enum Link {
    Down,
    Up(Client),
    /// `zookeeper.connect` is malformed, or ZooKeeper has refused the first login.
    Invalid(String),
    Closed,
}

/// Runs until `stop` is dropped. `link` is dropped once the session has ended.
pub(super) async fn keep(target: Target, link: watch::Sender<Link>, stop: oneshot::Receiver<()>) {
    tokio::select! {
        _ = stop => {}
        error = renew(&target, &link) => {
            let connect = &target.connect;
            link.send_replace(Link::Invalid(format!("zookeeper.connect={connect:?}: {error}")));
            return;
        }
    }
    // The client closes its session when the last copy of it is dropped.
    if let Link::Up(client) = link.send_replace(Link::Closed) {
        let mut states = client.state_watcher();
        drop(client);
        let closed = async { while !states.changed().await.is_terminated() {} };
        timeout(CLOSE_TIMEOUT, closed).await.ok();
    }
}

async fn renew(target: &Target, link: &watch::Sender<Link>) -> Error {
    let mut former = None;
    loop {
        let client = match establish(target, former.take()).await {
            Ok(client) => client,
            Err(error) => return error,
        };
        let mut states = client.state_watcher();
        let mut state = states.state();
        while !state.is_terminated() {
            let is_up = state == SessionState::SyncConnected;
            link.send_replace(if is_up { Link::Up(client.clone()) } else { Link::Down });
            state = states.changed().await;
            match state {
                SessionState::SyncConnected => info!("Reconnected to ZooKeeper"),
                SessionState::Disconnected if is_up => {
                    warn!("Lost the connection to ZooKeeper; existing partitions keep serving");
                }
                _ => {}
            }
        }
        link.send_replace(Link::Down);
        former = Some(client.session().clone());
    }
}

/// A refused login stops a broker that is starting. One that is serving keeps trying.
///
/// The client gives a session up after a long silence, but ZooKeeper's clock stops while it is
/// down. Resuming the `former` session spares every broker a new registration after an outage.
async fn establish(target: &Target, mut former: Option<SessionInfo>) -> Result<Client, Error> {
    let is_first = former.is_none();
    let Target { connect, session_timeout, access } = target;
    let mut next_complaint = Instant::now();
    loop {
        let mut connector = Client::connector().with_session_timeout(*session_timeout);
        if let Some(session) = &former {
            connector = connector.with_session(session.clone());
        }
        match access.connect(connector.with_fail_eagerly(), connect).await {
            Ok(client) => {
                if !is_first {
                    info!("Reconnected to ZooKeeper");
                }
                return Ok(client);
            }
            Err(error @ Error::BadArguments(_)) => return Err(error),
            Err(error @ Error::AuthFailed) if is_first => return Err(error),
            Err(Error::SessionExpired) if former.take().is_some() => {
                warn!("The ZooKeeper session has expired; starting a new one");
                continue;
            }
            Err(error) if Instant::now() >= next_complaint => {
                warn!("Waiting for ZooKeeper at {connect:?}: {error}");
                next_complaint = Instant::now() + COMPLAINT_INTERVAL;
            }
            Err(_) => {}
        }
        sleep(ATTEMPT_PAUSE).await;
    }
}

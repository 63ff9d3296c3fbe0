//! The order in which a node of a cluster starts its parts, and stops them.

use std::error::Error;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use klamm_config::BrokerConfig;
use klamm_security::BrokerSecurity;
use klamm_store::{ZooKeeperAccess, open_store};
use tokio::sync::SetOnce;
use tokio::time::{Instant, sleep, timeout};

use super::embedded;
use super::links::Links;
use super::member::Member;
use super::message::Phase;
use super::plan::{Brokers, Quorum};
use super::state::State;
use super::zookeeper::{self, Process};
use crate::container::health::Readiness;
use crate::result::CliResult;

const PAUSE: Duration = Duration::from_millis(200);
/// How long a majority waits for the other voters before its brokers may form a new cluster.
const WAIT_FOR_LATE_VOTERS: Duration = Duration::from_secs(10);
/// Within the ten seconds that Docker gives a container to stop.
const WAIT_FOR_STOPPING_VOTERS: Duration = Duration::from_secs(5);
const MORE_OPEN_THAN_BROKER: &str = "its broker has TLS or SASL, so no node may join without a \
                                     check: give its controller's listener TLS or SASL too";

/// Once it serves, a broker polls this, and stops when it completes.
pub(crate) type Until<'a> = LocalBoxFuture<'a, ()>;

pub(crate) struct Node {
    member: Member,
    brokers: Brokers,
    /// `None` for a lone voter whose controller's listener cannot be opened.
    links: Option<Links>,
    state: Arc<State>,
    zookeeper: SetOnce<Process>,
}

impl Node {
    /// Opens the controller's port. Blocks, and must not be called on a runtime.
    pub(crate) fn open(quorum: Quorum) -> CliResult<Self> {
        let Quorum { mut member, listener, relays, brokers } = quorum;
        let is_alone = matches!(brokers, Brokers::Alone { .. });
        let has_store = member.voters.is_broker && embedded::find_store(&member.log_dirs).is_some();
        let is_only_formatted = brokers.find_import()?.map(|import| import.is_only_formatted());
        member.is_new |= is_only_formatted == Some(true);
        let phase = if is_alone || has_store {
            Phase::Embedded
        } else if is_only_formatted == Some(false) {
            Phase::Importing
        } else {
            Phase::Starting
        };
        let state = Arc::new(State::new(phase));
        if let (Ok(listener), Some(broker)) = (&listener, brokers.first())
            && member.voters.is_controller
            && listener.is_more_open_than(broker)
        {
            if is_alone {
                let _ = state.cannot_be_joined.set(MORE_OPEN_THAN_BROKER.into());
            } else {
                tracing::warn!(
                    "The controller's listener is PLAINTEXT, so whoever reaches it can read and \
                     change all metadata without a login. Give it TLS or SASL"
                );
            }
        }
        let links = match listener.and_then(|it| Links::open(&member, &it, relays, state.clone())) {
            Ok(links) => Some(links),
            Err(error) if is_alone => {
                tracing::warn!("The controller's port stays closed, so no node can join: {error}");
                None
            }
            Err(error) => return Err(error),
        };
        Ok(Self { member, brokers, links, state, zookeeper: SetOnce::new() })
    }

    /// Returns once `stop` is set and the node has stopped, or when one of its parts fails.
    /// `run_broker` is to give up a start once `stop` is set.
    pub(crate) async fn run<'a>(
        &'a self,
        stop: &'a SetOnce<()>,
        readiness: Option<&Readiness>,
        run_broker: impl AsyncFn(BrokerConfig, Until<'a>) -> CliResult,
    ) -> CliResult {
        let outcome = tokio::select! {
            failure = self.failure() => Err(failure),
            outcome = self.run_parts(stop, readiness, run_broker) => outcome,
        };
        if let Some(process) = self.zookeeper.get() {
            process.kill().await;
        }
        outcome
    }

    async fn failure(&self) -> Box<dyn Error> {
        let Some(links) = &self.links else { return pending().await };
        tokio::select! {
            failure = links.supervisor.failure() => failure.into(),
            reason = async { self.zookeeper.wait().await.ended().await } => reason.into(),
        }
    }

    async fn run_parts<'a>(
        &'a self,
        stop: &'a SetOnce<()>,
        readiness: Option<&Readiness>,
        run_broker: impl AsyncFn(BrokerConfig, Until<'a>) -> CliResult,
    ) -> CliResult {
        self.check_import().await?;
        let config = match &self.brokers {
            Brokers::None(config) => return self.run_controller(config, stop, readiness).await,
            Brokers::OnZooKeeper(config) => {
                self.start_zookeeper()?;
                config
            }
            Brokers::Alone { embedded, joined } => {
                let until = async {
                    tokio::select! {
                        _ = stop.wait() => {}
                        () = self.wait_until_joined(joined) => {}
                    }
                };
                run_broker((**embedded).clone(), Box::pin(until)).await?;
                match joined {
                    Ok(config) if !stop.initialized() => config,
                    _ => return Ok(()),
                }
            }
        };
        tokio::select! {
            _ = stop.wait() => return Ok(()),
            prepared = self.prepare_tree(config) => prepared?,
        }
        let serve = async {
            self.state.enter(Phase::Serving);
            stop.wait().await;
            self.state.enter(Phase::Stopping);
        };
        run_broker((**config).clone(), Box::pin(serve)).await?;
        self.state.enter(Phase::Stopped);
        let _ = timeout(WAIT_FOR_STOPPING_VOTERS, self.wait_for_stopping_voters()).await;
        Ok(())
    }

    /// Kafka does not start beside ZooKeeper's directory, so a refusal comes before that is made.
    /// A node whose copy is unusable may still join voters that have imported theirs.
    async fn check_import(&self) -> CliResult {
        let Some(Links { local: Some(_), remotes, .. }) = &self.links else { return Ok(()) };
        if zookeeper::is_formed(&self.member.data_dir) {
            return Ok(());
        }
        let Some(Err(refusal)) = self.brokers.find_import()?.map(|import| import.check()) else {
            return Ok(());
        };
        let statuses = match remotes {
            Some(remotes) => remotes.statuses().await,
            None => Vec::new(),
        };
        if statuses.iter().any(|(_, it)| it.has_majority && it.phase != Phase::Importing) {
            return Ok(());
        }
        Err(refusal.into())
    }

    async fn run_controller(
        &self,
        config: &BrokerConfig,
        stop: &SetOnce<()>,
        readiness: Option<&Readiness>,
    ) -> CliResult {
        let links = self.links.as_ref().expect("only a lone voter runs without");
        self.start_zookeeper()?;
        tokio::select! {
            _ = stop.wait() => return Ok(()),
            started = self.start_controller(config, links) => started?,
        }
        let local = links.local.clone();
        let is_ready = move || {
            let local = local.clone();
            async move {
                match local {
                    Some(server) => server.mode().await.is_some(),
                    None => true,
                }
            }
        };
        let id = self.member.node_id.map_or(-1, u32::cast_signed);
        let _health_checks = readiness.map(|it| it.serving(&links.supervisor, id, is_ready));
        stop.wait().await;
        Ok(())
    }

    async fn start_controller(&self, config: &BrokerConfig, links: &Links) -> CliResult {
        match &links.local {
            Some(server) => server.wait_serving().await,
            None => tracing::warn!(
                "This controller is not among those in {}, so it has no vote",
                self.member.voters.source.name
            ),
        }
        if let Some(import) = self.brokers.find_import()? {
            if self.member.is_new {
                self.wait_for_moves().await;
            }
            let store = open_store(config, ZooKeeperAccess::default()).await?;
            import.run(&*store).await?;
            store.close().await;
        }
        self.state.enter(Phase::Starting);
        tracing::info!("Klamm is serving as a controller");
        Ok(())
    }

    /// Does nothing on a node that is no voter. It blocks this thread, which serves no client.
    fn start_zookeeper(&self) -> CliResult {
        if let Some(server) = self.links.as_ref().and_then(|links| links.local.as_ref()) {
            let _ = self.zookeeper.set(server.start(&self.member.voters)?);
        }
        Ok(())
    }

    /// Completes once another node has called and ZooKeeper serves, so that the broker is away only
    /// for the move itself. If there can be no move, the broker goes on alone.
    async fn wait_until_joined(&self, joined: &CliResult<Box<BrokerConfig>>) {
        self.state.is_joined.wait().await;
        let prepare = || -> CliResult {
            zookeeper::check_is_installed()?;
            BrokerSecurity::load(joined.as_ref().map_err(ToString::to_string)?)?;
            self.start_zookeeper()
        };
        if let Err(error) = prepare() {
            tracing::error!("Another node has called, and cannot join this one: {error}");
            let _ = self.state.cannot_be_joined.set("it cannot be joined: see its log".into());
            return pending().await;
        }
        let server = self.links.as_ref().and_then(|links| links.local.as_ref());
        server.expect("a lone voter that was called has a server").wait_serving().await;
        tracing::info!("Another node is joining, so the broker restarts on ZooKeeper");
    }

    /// Brings this node's own metadata to ZooKeeper, or else lets any other voter do so first.
    async fn prepare_tree(&self, config: &BrokerConfig) -> CliResult {
        self.wait_for_majority().await;
        if self.state.phase() == Phase::Embedded {
            embedded::move_to_zookeeper(config).await?;
            self.state.enter(Phase::Starting);
        } else if self.member.is_new {
            self.wait_for_moves().await;
        }
        Ok(())
    }

    /// The broker would wait too, but ZooKeeper's client logs a warning for each attempt.
    async fn wait_for_majority(&self) {
        match &self.links {
            Some(Links { local: Some(server), .. }) => server.wait_serving().await,
            Some(Links { remotes: Some(remotes), .. }) => {
                while !remotes.statuses().await.iter().any(|(_, status)| status.has_majority) {
                    sleep(PAUSE).await;
                }
            }
            _ => {}
        }
    }

    /// Nodes without data would otherwise form an empty cluster, before the one that has it is up.
    async fn wait_for_moves(&self) {
        let Some(remotes) = self.links.as_ref().and_then(|links| links.remotes.as_ref()) else {
            return;
        };
        let voters = &self.member.voters;
        let (mut majority_since, mut has_logged) = (Instant::now(), false);
        loop {
            let statuses = remotes.statuses().await;
            let has = |phase| statuses.iter().any(|(_, status)| status.phase == phase);
            let answering = statuses.len() + usize::from(voters.own.is_some());
            let is_awaited = has(Phase::Embedded) || has(Phase::Importing);
            if is_awaited && !std::mem::replace(&mut has_logged, true) {
                tracing::info!("Waiting for the voters that have the cluster's metadata");
            }
            if is_awaited || answering <= voters.count() / 2 {
                majority_since = Instant::now();
            } else if has(Phase::Serving)
                || answering == voters.count()
                || majority_since.elapsed() >= WAIT_FOR_LATE_VOTERS
            {
                return;
            }
            sleep(PAUSE).await;
        }
    }

    /// Compose stops all nodes at once, and the last broker to hand over still needs a majority.
    async fn wait_for_stopping_voters(&self) {
        let Some(Links { local: Some(_), remotes: Some(remotes), .. }) = &self.links else {
            return;
        };
        while remotes.statuses().await.iter().any(|(_, it)| it.phase == Phase::Stopping) {
            sleep(PAUSE).await;
        }
    }
}

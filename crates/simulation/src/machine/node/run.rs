//! One run of a broker, as `klamm serve` would have it.

use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use klamm_broker::testing::{self, Machine};
use klamm_config::BrokerConfig;
use klamm_log::{JournalLimits, MemoryDisk};
use klamm_metadata::Store;
use klamm_protocol::BrokerId;
use klamm_replication::Replicas;
use klamm_store::EmbeddedStore;
use tokio::sync::oneshot;

use super::probe::Probe;
use crate::machine::process::Process;
use crate::machine::time::WallClock;
use crate::machine::{Host, TrueImage, network};

type Exit = Result<(), String>;

pub(super) enum RunStore {
    Session(Arc<dyn Store>),
    /// The directory of its file, and the image that is to follow it while the run lasts.
    Embedded(PathBuf, TrueImage),
}

impl RunStore {
    async fn open(self) -> Arc<dyn Store> {
        match self {
            Self::Session(store) => store,
            Self::Embedded(dir, true_image) => {
                let store = Arc::new(EmbeddedStore::open(&[dir]).await.expect("its file is whole"));
                true_image.follow(store.clone()).await;
                store
            }
        }
    }
}

pub(super) struct Run {
    /// It may have taken a directory offline, or may exit, with good reason.
    pub(super) has_met_disk_fault: bool,
    pub(super) probe: Probe,
    process: Process,
    starting: oneshot::Receiver<Arc<Replicas>>,
    replicas: Option<Arc<Replicas>>,
    signal: Option<oneshot::Sender<()>>,
    exit: oneshot::Receiver<Exit>,
}

impl Run {
    pub(super) fn start(
        id: BrokerId,
        config: BrokerConfig,
        disk: &MemoryDisk,
        journal: JournalLimits,
        store: RunStore,
    ) -> Self {
        let host = Host::Broker(id);
        let mut machine = Machine {
            disk: Arc::new(disk.clone()),
            network: Arc::new(host),
            clock: Arc::new(WallClock),
            store: None,
            journal,
            rng: Rng::new(),
        };
        let ((started, starting), (signal, stop)) = (oneshot::channel(), oneshot::channel());
        let serve = async move {
            machine.store = Some(store.open().await);
            let broker = testing::start(machine, config, network::listen(host)).await?;
            drop(started.send(testing::replicas(&broker)));
            tokio::select! {
                error = broker.failed() => return Err(error),
                _ = stop => {}
            }
            broker.stop().await
        };
        let (process, (exited, exit)) = (Process::new(host), oneshot::channel());
        process.spawn(async move { exited.send(serve.await.map_err(|error| error.to_string())) });
        let (probe, signal) = (Probe::new(id), Some(signal));
        Self { has_met_disk_fault: false, probe, process, starting, replicas: None, signal, exit }
    }

    pub(super) fn is_serving(&self) -> bool {
        self.replicas.is_some() && !self.is_stopping()
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.signal.is_none()
    }

    pub(super) fn stop(&mut self) {
        self.signal = None;
    }

    pub(super) fn step(&mut self) -> Option<Exit> {
        if !self.process.step() {
            return None;
        }
        match &self.replicas {
            Some(replicas) => self.probe.look(replicas),
            None => self.replicas = self.starting.try_recv().ok(),
        }
        self.exit.try_recv().ok()
    }
}

//! One run of a broker, as `klamm serve` would have it.

use std::sync::Arc;

use fastrand::Rng;
use klamm_broker::testing::{self, Machine};
use klamm_config::BrokerConfig;
use klamm_log::MemoryDisk;
use klamm_metadata::Store;
use klamm_protocol::BrokerId;
use klamm_replication::Replicas;
use tokio::sync::oneshot;

use super::probe::Probe;
use crate::machine::process::Process;
use crate::machine::time::WallClock;
use crate::machine::{Host, network};

type Exit = Result<(), String>;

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
        store: Arc<dyn Store>,
    ) -> Self {
        let host = Host::Broker(id);
        let machine = Machine {
            disk: Arc::new(disk.clone()),
            network: Arc::new(host),
            clock: Arc::new(WallClock),
            store: Some(store),
            rng: Rng::new(),
        };
        let ((started, starting), (signal, stop)) = (oneshot::channel(), oneshot::channel());
        let serve = async move {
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

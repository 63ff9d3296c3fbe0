//! A broker's computer, which outlives the runs of the broker and starts the next.

mod probe;
mod rot;
mod run;
mod session;

use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use klamm_config::BrokerConfig;
use klamm_log::{Disk, JournalLimits, MemoryDisk};
use klamm_protocol::BrokerId;
use klamm_store::MemoryStore;
use tracing::info;

use super::chance::{millis, one_in, pick};
use super::time::now;
use super::{Host, TrueImage, hang, network};
use crate::event::Event;
use crate::history::record;
use crate::topics::PartitionId;
use rot::Rot;
pub(crate) use rot::RotScope;
use run::{Run, RunStore};
use session::Session;

/// How a run of the broker ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Stop,
    Kill,
    /// Each file and directory keeps a random part of what was not synced.
    PowerCut,
    /// A power cut, after which one log directory or all of them are empty.
    Wipe,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DiskFault {
    Full,
    /// One log directory fails every access, in this run and in any that starts meanwhile.
    Broken,
    /// A few more changes succeed, so that what ends the run finds it in the middle of a job.
    Dying,
    /// Work on one log directory does not end.
    Hung,
}

#[derive(Clone)]
pub(crate) enum StoreKind {
    ZooKeeper(MemoryStore),
    /// Its file is in this real directory, where no fault reaches it.
    Embedded(PathBuf, TrueImage),
}

pub(crate) struct Node {
    pub(crate) id: BrokerId,
    config: BrokerConfig,
    disk: MemoryDisk,
    journal: JournalLimits,
    store: StoreKind,
    run: Option<Run>,
    /// That of the current run is last. An earlier one lingers until it expires.
    sessions: Vec<Session>,
    paused_until: Duration,
    down_until: Duration,
    disk_faulty_until: Option<Duration>,
    hung_until: Option<Duration>,
    rot: Rot,
    /// When and how the run ends, and how long the broker then stays down.
    doom: Option<(Duration, Ending, Duration)>,
}

impl Node {
    pub(crate) fn new(
        id: BrokerId,
        config: BrokerConfig,
        journal: JournalLimits,
        store: StoreKind,
        starts_at: Duration,
    ) -> Self {
        Self {
            id,
            config,
            disk: MemoryDisk::default(),
            journal,
            store,
            run: None,
            sessions: Vec::new(),
            paused_until: Duration::ZERO,
            down_until: starts_at,
            disk_faulty_until: None,
            hung_until: None,
            rot: Rot::default(),
            doom: None,
        }
    }

    /// Whether it has been admitted, and has no fault of its disk behind it or an ending ahead.
    pub(crate) fn is_healthy(&self) -> bool {
        let is_healthy = |run: &Run| run.is_serving() && !run.has_met_disk_fault;
        self.doom.is_none() && self.run.as_ref().is_some_and(is_healthy)
    }

    pub(crate) fn has_end_scheduled(&self) -> bool {
        self.doom.is_some()
    }

    /// The logs of the running broker.
    pub(crate) fn logs(&self) -> impl Iterator<Item = probe::ObservedReplica> {
        self.run.iter().flat_map(|run| run.probe.logs())
    }

    pub(crate) fn unreadable_log(&self) -> Option<PartitionId> {
        self.run.as_ref()?.probe.unreadable()
    }

    pub(crate) fn session(&mut self) -> Option<&mut Session> {
        self.sessions.last_mut().filter(|_| self.run.is_some())
    }

    pub(crate) fn pause(&mut self, until: Duration) {
        self.paused_until = self.paused_until.max(until);
    }

    pub(crate) fn end_at(&mut self, at: Duration, ending: Ending, downtime: Duration) {
        self.doom = Some((at, ending, downtime));
    }

    pub(crate) fn rot(&mut self, scope: RotScope) {
        if self.run.as_ref().is_some_and(Run::is_serving) {
            self.rot.strike(&self.disk, &self.some_dir(), scope);
        }
    }

    /// When the fault is over, an operator may restart the broker.
    pub(crate) fn fail_disk(&mut self, fault: DiskFault, until: Duration) {
        match fault {
            DiskFault::Full => self.disk.set_free_space(Some(fastrand::u64(..500))),
            DiskFault::Broken => self.disk.set_broken(&[self.some_dir()]),
            DiskFault::Dying => self.disk.fail_after(fastrand::u64(..20)),
            DiskFault::Hung => {
                self.disk.watch(Some(self.some_dir()));
                return self.hung_until = Some(until);
            }
        }
        self.disk_faulty_until = self.disk_faulty_until.max(Some(until));
        self.run.iter_mut().for_each(|run| run.has_met_disk_fault = true);
    }

    pub(crate) fn step(&mut self) {
        self.tend_disk();
        if let Some((_, ending, downtime)) = self.doom.take_if(|(at, ..)| *at <= now()) {
            self.end(ending, downtime);
        }
        if self.run.is_none() && now() >= self.down_until {
            self.start();
        }
        let is_paused = now() < self.paused_until;
        if let Some(session) = self.session().filter(|_| !is_paused) {
            session.heartbeat();
        }
        self.sessions.retain_mut(Session::step);
        let Some(run) = self.run.as_mut().filter(|_| !is_paused) else { return };
        if let Some(exit) =
            hang::until(&self.disk, self.hung_until.unwrap_or_default(), || run.step())
        {
            match exit {
                Err(error) if !run.has_met_disk_fault => record(Event::Exited(self.id, error)),
                exit => info!("Broker {} exits with {exit:?}", self.id),
            }
            self.end(Ending::Kill, millis(0..=300));
        }
    }

    fn tend_disk(&mut self) {
        if self.disk_faulty_until.take_if(|until| *until <= now()).is_some() {
            self.disk.set_free_space(None);
            self.disk.set_broken(&[]);
            if self.doom.is_none()
                && self.has_adopted_dirs()
                && let Some(run) = self.run.as_mut().filter(|run| run.is_serving() && one_in(2))
            {
                run.has_met_disk_fault = false;
            }
        }
        if self.run.as_ref().is_some_and(Run::is_serving)
            && self.hung_until.take_if(|until| *until <= now()).is_some()
            && !self.has_adopted_dirs()
        {
            self.run.iter_mut().for_each(|run| run.has_met_disk_fault = true);
        }
        let needs_restart = |run: &Run| run.has_met_disk_fault && !run.is_stopping();
        if (self.disk_faulty_until, self.doom) == (None, None)
            && self.run.as_ref().is_some_and(needs_restart)
        {
            self.end(pick(&[Ending::Stop, Ending::Kill]), Duration::ZERO);
        }
    }

    /// A directory that has never had the broker's identity is not taken back while it runs.
    fn has_adopted_dirs(&self) -> bool {
        self.config.log_dirs.iter().all(|dir| self.disk.open(&dir.join("meta.properties")).is_ok())
    }

    fn start(&mut self) {
        info!("Broker {} starts", self.id);
        let store = match &self.store {
            StoreKind::ZooKeeper(store) => {
                let session = Session::new(self.id, store);
                let client = session.client.clone();
                self.sessions.push(session);
                RunStore::Session(client)
            }
            StoreKind::Embedded(dir, true_image) => {
                RunStore::Embedded(dir.clone(), true_image.clone())
            }
        };
        let mut run = Run::start(self.id, self.config.clone(), &self.disk, self.journal, store);
        run.has_met_disk_fault = self.disk_faulty_until.is_some();
        self.run = Some(run);
    }

    fn end(&mut self, ending: Ending, downtime: Duration) {
        self.down_until = self.down_until.max(now() + downtime);
        info!("Broker {}: {ending:?}, and down until {:?}", self.id, self.down_until);
        // A broker that has not yet started simply exits on the signal.
        if let Some(run) =
            self.run.as_mut().filter(|run| ending == Ending::Stop && run.is_serving())
        {
            return run.stop();
        }
        self.session().into_iter().for_each(Session::abandon);
        (self.run, self.paused_until) = (None, Duration::ZERO);
        self.disk.kill();
        if let Ending::PowerCut | Ending::Wipe = ending {
            self.cut_power();
        }
        if ending == Ending::Wipe {
            self.wipe();
        }
    }

    /// Its peers notice nothing until it is back to refuse their packets.
    fn cut_power(&mut self) {
        self.disk.crash(&mut Rng::new());
        let host = Host::Broker(self.id);
        network::reset(host);
        Host::all().for_each(|other| network::cut((host, other), self.down_until));
    }

    fn wipe(&mut self) {
        let dir = self.some_dir();
        let is_emptied = one_in(2) && self.disk.remove_dir(&dir).is_ok();
        if !is_emptied || self.disk.sync_all(&dir).is_err() {
            self.disk = MemoryDisk::default();
        }
    }

    fn some_dir(&self) -> PathBuf {
        self.config.log_dirs[fastrand::usize(..self.config.log_dirs.len())].clone()
    }
}

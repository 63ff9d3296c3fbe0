//! Makes the replicas match the image.
//!
//! It works from state and not from events, so start-up, a failover and a missed change are one
//! code path. A pass looks only at what changed since the last, and runs off the reactor.

mod report;
mod storage;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse, FusedFuture};
use klamm_blocking::blocking;
use klamm_metadata::{ClusterImage, Membership, Partition, Topic, capped_min_isr};
use klamm_protocol::{BrokerId, Incarnation, TopicName, TopicPartition};
use tokio::sync::watch;

use crate::fetcher::{Changes, Fetchers};
use crate::host::Host;
use crate::replica::{Assignment, Duty};
use crate::service::Phase;
use crate::{Leadership, Replica, Replicas};
use report::Report;
use storage::Storage;

const STORAGE_RETRY: Duration = Duration::from_secs(1);

/// Hears of what the coordinators need to know. It is called with no replica locked.
pub trait Observer: Send + 'static {
    /// Called for each image, before the leadership that it brings.
    fn on_image(&mut self, image: &ClusterImage, older: &ClusterImage);

    /// This broker now leads a partition of an internal topic, in place of any earlier epoch.
    fn on_lead(&mut self, leadership: Leadership);

    fn on_resign(&mut self, partition: &TopicPartition);
}

pub(crate) struct Reconciler {
    host: Arc<Host>,
    replicas: Arc<Replicas>,
    membership: Arc<Membership>,
    observer: Box<dyn Observer>,
    storage: Storage,
    report: Report,
    applied: Arc<ClusterImage>,
    /// `None` while this broker is not admitted.
    run: Option<Run>,
    /// What the fetchers will be told at the end of this pass.
    fetcher_changes: BTreeMap<BrokerId, Changes>,
    /// Logs of partitions that the image assigns elsewhere. They go once a sync confirms it.
    unassigned: BTreeSet<TopicPartition>,
}

/// What belongs to one admitted incarnation.
struct Run {
    incarnation: Incarnation,
    fetchers: Fetchers,
}

/// What a pass is for, besides a new image.
enum Cause {
    Image,
    /// A directory or a log has failed, or work on one has to be tried again.
    Storage,
    /// The image is now no older than the store was when these were first seen unassigned.
    Synced(BTreeSet<TopicPartition>),
}

impl Reconciler {
    pub(crate) fn new(
        replicas: Arc<Replicas>,
        membership: Arc<Membership>,
        observer: Box<dyn Observer>,
    ) -> Self {
        Self {
            host: replicas.host.clone(),
            storage: Storage::new(replicas.clone()),
            report: Report::default(),
            applied: Arc::default(),
            run: None,
            fetcher_changes: BTreeMap::new(),
            unassigned: BTreeSet::new(),
            replicas,
            membership,
            observer,
        }
    }

    /// Reconciles until the last phase, never leaving a pass half done.
    pub(crate) async fn run(mut self, mut phase: watch::Receiver<Phase>) {
        let host = self.host.clone();
        let (mut images, mut incarnations) = (host.cluster.watch(), self.membership.incarnation());
        let mut sync: Fuse<BoxFuture<'_, Cause>> = Fuse::terminated();
        let mut retry = std::pin::pin!(Fuse::terminated());
        let mut cause = Cause::Image;
        loop {
            match *phase.borrow_and_update() {
                Phase::Serving => {}
                Phase::HandingOver => self.report.stopping = true,
                Phase::Stopped => return self.end_run(),
            }
            images.mark_unchanged();
            let (image, incarnation) = (host.cluster.image(), *incarnations.borrow_and_update());
            self = blocking(move || {
                self.pass(image, incarnation, cause);
                self
            })
            .await;
            if sync.is_terminated() && !self.unassigned.is_empty() {
                let unassigned = std::mem::take(&mut self.unassigned);
                let synced = host.cluster.sync().map(|synced| match synced {
                    Ok(_) => Cause::Synced(unassigned),
                    Err(_) => Cause::Image,
                });
                sync = synced.boxed().fuse();
            }
            if self.storage.needs_retry.take() && retry.is_terminated() {
                retry.set(tokio::time::sleep(STORAGE_RETRY).fuse());
            }
            cause = tokio::select! {
                biased;
                Ok(()) = phase.changed() => Cause::Image,
                () = host.dir_failed.notified() => Cause::Storage,
                () = &mut retry => Cause::Storage,
                cause = &mut sync => cause,
                Ok(()) = images.changed() => Cause::Image,
                Ok(()) = incarnations.changed() => Cause::Image,
            };
        }
    }

    fn pass(&mut self, image: Arc<ClusterImage>, incarnation: Option<Incarnation>, cause: Cause) {
        let (id, older) = (self.host.id, std::mem::replace(&mut self.applied, image.clone()));
        let admitted = image.broker(id).filter(|broker| broker.admitted).map(|it| it.incarnation);
        let admitted = admitted.filter(|admitted| Some(*admitted) == incarnation);
        let mut everything = matches!(cause, Cause::Storage);
        if image.broker_config_changed_since(&older, id) {
            self.host.reconfigure(&image);
            everything = true;
        }
        if admitted != self.run.as_ref().map(|run| run.incarnation) {
            self.end_run();
            let fetchers = |incarnation| Fetchers::new(self.host.clone(), incarnation);
            self.run = admitted.map(|it| Run { incarnation: it, fetchers: fetchers(it) });
            everything = true;
        }
        self.observer.on_image(&image, &older);
        if let Some(incarnation) = admitted {
            if everything {
                self.review_everything(incarnation);
            } else {
                self.review_changes(&older, incarnation);
            }
            self.remove_deleted();
            if let Cause::Synced(partitions) = cause {
                self.remove_unassigned(partitions);
            }
        }
        self.finish_pass();
    }

    fn finish_pass(&mut self) {
        for (leader, changes) in std::mem::take(&mut self.fetcher_changes) {
            if let Some(run) = &mut self.run {
                run.fetchers.update(leader, changes);
            }
        }
        self.report.publish(&self.replicas, &self.membership);
        self.replicas.applied.send_replace(self.applied.clone());
    }

    fn end_run(&mut self) {
        if self.run.take().is_some() {
            self.replicas.all().iter().for_each(|replica| self.suspend(replica));
        }
    }

    fn review_everything(&mut self, incarnation: Incarnation) {
        for replica in self.replicas.all() {
            if replica.is_lost() {
                self.suspend(&replica);
                self.storage.lose(&replica);
            }
        }
        let image = self.applied.clone();
        let mut names: BTreeSet<TopicName> =
            image.topics().map(|topic| topic.name.clone()).collect();
        names.extend(self.replicas.all().iter().map(|replica| replica.partition().topic.clone()));
        for name in names {
            self.review_topic(&name, None, incarnation);
        }
    }

    fn review_changes(&mut self, older: &ClusterImage, incarnation: Incarnation) {
        let image = self.applied.clone();
        for name in image.topics_changed_since(older) {
            self.review_topic(&name, older.topic(&name).map(Arc::as_ref), incarnation);
        }
        if image.brokers_changed_since(older) {
            self.replicas.all().iter().for_each(Replica::check_followers);
        }
    }

    fn review_topic(&mut self, name: &TopicName, older: Option<&Topic>, incarnation: Incarnation) {
        let image = self.applied.clone();
        let topic = image.topic(name);
        let older = older
            .filter(|old| topic.is_some_and(|new| (new.id, &new.config) == (old.id, &old.config)));
        if older.is_none() {
            // Absence never deletes: the topic may only be unreadable for now.
            let replicas = self.replicas.index.read().of_topic(name);
            let is_listed = |replica: &Replica| {
                let topic = topic.filter(|topic| topic.id == replica.topic_id());
                topic.is_some_and(|topic| topic.partition(replica.partition().partition).is_some())
            };
            replicas.iter().filter(|it| !is_listed(it)).for_each(|replica| self.suspend(replica));
        }
        let Some(topic) = topic else { return };
        let config = Arc::new(self.host.config().topic_config(&topic.config));
        let partitions: Vec<&Partition> = match older {
            Some(older) => topic.partitions_changed_since(older).collect(),
            None => topic.partitions.iter().collect(),
        };
        for partition in partitions {
            let min_isr = capped_min_isr(config.min_insync_replicas, partition.replicas.len());
            let assignment = Assignment { partition, config: &config, min_isr, incarnation };
            self.review_partition(topic, &assignment);
        }
    }

    fn review_partition(&mut self, topic: &Topic, assignment: &Assignment<'_>) {
        let index = assignment.partition.index;
        if assignment.partition.replicas.contains(&self.host.id) {
            if let Some(replica) =
                self.storage.find_or_create(&self.applied, topic, index, assignment.config)
            {
                self.transition(&replica, |replica| replica.assign(assignment));
            }
        } else if let Some(replica) = self.storage.find(topic, index) {
            self.suspend(&replica);
            self.unassigned.insert(replica.partition().clone());
        }
    }

    fn suspend(&mut self, replica: &Arc<Replica>) {
        self.transition(replica, |replica| replica.suspend());
    }

    /// Changes a replica's role, and tells those who work for the old role and the new.
    fn transition(&mut self, replica: &Arc<Replica>, change: impl FnOnce(&Arc<Replica>)) {
        let old = replica.duty();
        change(replica);
        let new = replica.duty();
        if old == new {
            return;
        }
        let key = replica.key();
        if let Duty::Follow(leader, _) = old {
            self.fetcher_changes.entry(leader).or_default().push((key, None));
        }
        if let Duty::Follow(leader, epoch) = new {
            self.fetcher_changes
                .entry(leader)
                .or_default()
                .push((key, Some((replica.clone(), epoch))));
        }
        self.report.on_duty(replica, new);
        match (old, new) {
            _ if !replica.partition().topic.is_internal() => {}
            (_, Duty::Lead(epoch)) => {
                self.observer.on_lead(Leadership::new(replica.clone(), epoch))
            }
            (Duty::Lead(_), _) => self.observer.on_resign(replica.partition()),
            _ => {}
        }
    }

    fn remove_deleted(&mut self) {
        let image = self.applied.clone();
        let Some(deleted) = self.storage.new_deletions(&image) else { return };
        let mut doomed = self.replicas.all();
        doomed.retain(|replica| image.is_deleted(replica.topic_id()));
        doomed.iter().for_each(|replica| self.suspend(replica));
        self.storage.delete(&doomed);
        self.storage.confirm(deleted);
    }

    fn remove_unassigned(&self, partitions: BTreeSet<TopicPartition>) {
        let doomed = partitions.iter().filter_map(|name| {
            let topic = self.applied.topic(&name.topic)?;
            let is_elsewhere = !topic.partition(name.partition)?.replicas.contains(&self.host.id);
            self.storage.find(topic, name.partition).filter(|_| is_elsewhere)
        });
        self.storage.delete(&doomed.collect::<Vec<_>>());
    }
}

//! A watch on the whole tree for ZooKeeper before 3.6, whose watches cover one znode and fire once.
//!
//! Every znode has a watch on its data and one on its children. A znode is reported only once its
//! watch is set again, so no change falls between the two. Until then the report trails what a read
//! can show, and so each read waits for [`WatchHandle::catch_up`].

use std::collections::HashSet;
use std::convert::Infallible;

use futures_util::future::{self, BoxFuture, try_join_all};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{mpsc, oneshot};
use zookeeper_client::{self as zk, Client, OneshotWatcher};

use super::errors::connection_lost;
use super::limits::batches;
use crate::Watch;
use crate::queue::QueuedWatch;

#[derive(Clone, PartialEq, Eq, Hash)]
enum WatchTarget {
    Data(String),
    Children(String),
}

impl WatchTarget {
    fn path(&self) -> &str {
        let (Self::Data(path) | Self::Children(path)) = self;
        path
    }
}

/// A request to report all that happened before a read, with the znodes that the read found.
struct CatchUp(Vec<String>, oneshot::Sender<()>);

enum WatchEvent {
    Fired(WatchTarget),
    CatchUp(CatchUp),
}

/// The store's handle on a watch.
#[derive(Clone)]
pub(super) struct WatchHandle(mpsc::UnboundedSender<CatchUp>);

impl WatchHandle {
    /// Returns once the watch has reported every change before this call, or has broken.
    pub(super) async fn catch_up(&self, found: Vec<String>) {
        let (done, wait) = oneshot::channel();
        self.0.send(CatchUp(found, done)).ok();
        wait.await.ok();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.0.is_closed()
    }
}

/// Returns once every znode is watched. The watch breaks when `disconnected` completes.
pub(super) async fn start(
    client: Client,
    disconnected: impl Future<Output = ()> + Send + 'static,
) -> (WatchHandle, Box<dyn Watch>) {
    let (requests, mut catch_ups) = mpsc::unbounded_channel();
    let (reports, mut reported) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let unwanted = reports.clone();
        let mut watches = Watches { client, set: HashSet::new(), events: Default::default() };
        tokio::select! {
            biased;
            () = disconnected => {}
            () = unwanted.closed() => {}
            _ = watches.run(&mut catch_ups, &reports) => {}
        }
        // The watch must show that it is broken before the reads that wait for it go on.
        drop((reports, unwanted));
    });
    let handle = WatchHandle(requests);
    handle.catch_up(vec!["/".to_owned()]).await;
    while reported.try_recv().is_ok() {}
    (handle, Box::new(QueuedWatch { paths: reported, broken: connection_lost }))
}

struct Watches {
    client: Client,
    /// The watches that are set. Each has a future in `events`.
    set: HashSet<WatchTarget>,
    /// First ready, first out, so a request to catch up comes after whatever fired before it.
    events: FuturesUnordered<BoxFuture<'static, WatchEvent>>,
}

impl Watches {
    async fn run(
        &mut self,
        catch_ups: &mut mpsc::UnboundedReceiver<CatchUp>,
        reports: &mpsc::UnboundedSender<String>,
    ) -> Result<Infallible, zk::Error> {
        loop {
            let first = tokio::select! {
                Some(event) = self.events.next() => event,
                Some(request) = catch_ups.recv() => {
                    self.events.push(future::ready(WatchEvent::CatchUp(request)).boxed());
                    continue;
                }
                else => return Err(zk::Error::ClientClosed),
            };
            let more = std::iter::from_fn(|| self.events.next().now_or_never().flatten());
            let (mut targets, mut waiting) = (Vec::new(), Vec::new());
            for event in [first].into_iter().chain(more).collect::<Vec<_>>() {
                match event {
                    WatchEvent::Fired(target) => targets.extend(self.set.take(&target)),
                    // A znode that is gone again before its parent is listed would be missed.
                    WatchEvent::CatchUp(CatchUp(found, done)) => {
                        targets.extend(found.into_iter().map(WatchTarget::Data));
                        waiting.push(done);
                    }
                }
            }
            while !targets.is_empty() {
                targets = self.watch_level(targets, reports).await?;
            }
            waiting.into_iter().for_each(|done| _ = done.send(()));
        }
    }

    /// Sets the watches in `targets` that are missing, and returns the targets one level below
    /// them.
    async fn watch_level(
        &mut self,
        mut targets: Vec<WatchTarget>,
        reports: &mpsc::UnboundedSender<String>,
    ) -> Result<Vec<WatchTarget>, zk::Error> {
        targets.retain(|target| self.set.insert(target.clone()));
        let mut next_level = Vec::new();
        for chunk in batches(self.client.path(), &targets, WatchTarget::path) {
            let answers = try_join_all(chunk.iter().map(|it| watch(&self.client, it))).await?;
            for (target, answer) in chunk.iter().cloned().zip(answers) {
                if let WatchTarget::Data(path) = &target {
                    reports.send(path.clone()).ok();
                }
                let Some((watcher, below)) = answer else {
                    self.set.remove(&target);
                    continue;
                };
                next_level.extend(below);
                self.events.push(watcher.changed().map(|_| WatchEvent::Fired(target)).boxed());
            }
        }
        Ok(next_level)
    }
}

/// Sets one watch, unless its znode is gone or is not ours to read.
async fn watch(
    client: &Client,
    target: &WatchTarget,
) -> Result<Option<(OneshotWatcher, Vec<WatchTarget>)>, zk::Error> {
    let answer = match target {
        WatchTarget::Data(path) => {
            // The chroot has no parent to tell of its creation. Elsewhere such a watch would leak.
            let watcher = match path.as_str() {
                "/" => client.check_and_watch_stat(path).await.map(|(_, watcher)| watcher),
                _ => client.get_and_watch_data(path).await.map(|(.., watcher)| watcher),
            };
            watcher.map(|watcher| (watcher, vec![WatchTarget::Children(path.clone())]))
        }
        WatchTarget::Children(path) => {
            let child = |name| WatchTarget::Data(format!("{}/{name}", path.trim_end_matches('/')));
            let listed = client.list_and_watch_children(path).await;
            listed.map(|(names, watcher)| (watcher, names.into_iter().map(child).collect()))
        }
    };
    match answer {
        Err(zk::Error::NoNode | zk::Error::NoAuth) => Ok(None),
        answer => answer.map(Some),
    }
}

//! Bounds the number of open `.log` files, by the clock algorithm.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::disk::File;
use crate::error::Result;

pub(crate) struct OpenFiles {
    max: AtomicUsize,
    clock: Mutex<VecDeque<Weak<CachedHandle>>>,
}

/// One file's handle, which [`OpenFiles`] closes when it is idle.
#[derive(Default)]
pub(super) struct CachedHandle(Mutex<State>);

#[derive(Default)]
struct State {
    handle: Option<Arc<dyn File>>,
    was_used: bool,
    /// The file's path is about to name another file or none, so it could not be opened again.
    is_pinned: bool,
}

impl CachedHandle {
    pub(super) fn get(&self) -> Option<Arc<dyn File>> {
        let mut state = self.0.lock();
        state.was_used = true;
        state.handle.clone()
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.0.lock().is_pinned
    }

    pub(super) fn pin(&self) {
        self.0.lock().is_pinned = true;
    }
}

impl OpenFiles {
    pub(super) fn new(max: usize) -> Self {
        Self { max: max.into(), clock: Mutex::default() }
    }

    pub(crate) fn max(&self) -> usize {
        self.max.load(Relaxed)
    }

    pub(crate) fn set_max(&self, max: usize) {
        self.max.store(max, Relaxed);
        let closed = shrink(&mut self.clock.lock(), max);
        drop(closed);
    }

    /// Stores a handle that was just opened, unless another thread was first. That thread's handle
    /// wins, since it may have pinned the file, and `opened` may then be the file's replacement.
    pub(super) fn insert(
        &self,
        cached: &Arc<CachedHandle>,
        opened: Result<Arc<dyn File>>,
    ) -> Result<Arc<dyn File>> {
        let mut state = cached.0.lock();
        if let Some(handle) = &state.handle {
            return Ok(handle.clone());
        }
        let handle = state.handle.insert(opened?).clone();
        drop(state);
        let mut clock = self.clock.lock();
        let closed = shrink(&mut clock, self.max().saturating_sub(1));
        clock.push_back(Arc::downgrade(cached));
        drop((clock, closed));
        Ok(handle)
    }

    /// Closes the files that were not used since the last call.
    pub(crate) fn close_idle(&self) {
        let mut closed = Closed::new();
        self.clock.lock().retain(|file| !close_if_idle(file, &mut closed));
    }
}

/// Handles to drop once no lock is held, since closing a file may hang with its disk.
type Closed = Vec<Arc<dyn File>>;

fn shrink(clock: &mut VecDeque<Weak<CachedHandle>>, size: usize) -> Closed {
    let mut closed = Closed::new();
    while clock.len() > size
        && let Some(oldest) = clock.pop_front()
    {
        if !close_if_idle(&oldest, &mut closed) {
            clock.push_back(oldest);
        }
    }
    closed
}

/// Says whether the file no longer counts as open.
fn close_if_idle(file: &Weak<CachedHandle>, closed: &mut Closed) -> bool {
    let Some(file) = file.upgrade() else { return true };
    let mut state = file.0.lock();
    if state.is_pinned {
        return true;
    }
    let is_idle = !mem::take(&mut state.was_used);
    if is_idle {
        closed.extend(state.handle.take());
    }
    is_idle
}

//! A log directory's worker: the task that makes the directory's appends.
//!
//! Even a small write can block. The worker writes through `blocking_in_place`, so a disk that hangs
//! holds up this task and one thread, and nothing else. Leaving the reactor has a cost of its own,
//! so the worker takes all the writes that are queued, whoever they are from, in one *round*.

use std::collections::VecDeque;
use std::sync::Arc;

use klamm_blocking::blocking_in_place;
use tokio::sync::mpsc;

use crate::replica::{OpenWrite, QueuedWrite};
use crate::write::Write;

/// The most writes in one round. Their logs are all locked until it ends.
const MAX_ROUND: usize = 64;

#[derive(Default)]
struct Round {
    logs: Vec<OpenWrite>,
    /// Each with the index of its log.
    writes: Vec<(usize, Box<dyn Write>)>,
}

pub(crate) async fn run(mut arrivals: mpsc::UnboundedReceiver<QueuedWrite>) {
    let (mut queue, mut round) = (VecDeque::new(), Round::default());
    loop {
        if queue.is_empty() {
            let Some(first) = arrivals.recv().await else { return };
            queue.push_back(first);
        }
        while queue.len() < MAX_ROUND
            && let Ok(next) = arrivals.try_recv()
        {
            queue.push_back(next);
        }
        round.take_from(&mut queue).await;
        if !round.writes.is_empty() {
            round = blocking_in_place(move || round.write()).await;
        }
        round.finish();
    }
}

impl Round {
    /// Locks the logs of the first writes, and refuses those that their partitions do not allow. It
    /// waits for a log only while it holds no other.
    async fn take_from(&mut self, queue: &mut VecDeque<QueuedWrite>) {
        while let Some((replica, mut write)) = queue.pop_front() {
            let locked = self.logs.iter().position(|log| Arc::ptr_eq(log.replica(), &replica));
            let begun = match locked {
                Some(index) => {
                    self.logs[index].try_add(&mut *write).map(|added| added.map(|()| index))
                }
                None => {
                    let open = match replica.try_begin_write(&mut *write) {
                        None if self.logs.is_empty() => {
                            Some(replica.begin_write(&mut *write).await)
                        }
                        open => open,
                    };
                    open.map(|open| open.map(|open| self.add_log(open)))
                }
            };
            match begun {
                Some(Ok(index)) => self.writes.push((index, write)),
                Some(Err(refusal)) => write.refuse(refusal),
                None => return queue.push_front((replica, write)),
            }
        }
    }

    fn add_log(&mut self, log: OpenWrite) -> usize {
        self.logs.push(log);
        self.logs.len() - 1
    }

    /// Blocks.
    fn write(mut self) -> Self {
        for (index, write) in &mut self.writes {
            write.run(self.logs[*index].log());
        }
        self
    }

    /// Back on the reactor, where waking a task is cheap.
    fn finish(&mut self) {
        self.logs.drain(..).for_each(OpenWrite::finish);
        self.writes.drain(..).for_each(|(_, write)| write.finish());
    }
}

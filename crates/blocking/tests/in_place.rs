use std::sync::mpsc;
use std::thread;

use klamm_blocking::{Reactor, blocking, blocking_in_place};

/// Each writer is released by a task that can only run if another thread has taken over.
#[test]
fn tasks_go_on_while_every_writer_blocks_in_place() {
    const WRITERS: usize = 5;
    let reactor = Reactor::new(WRITERS, Some(1)).unwrap();
    let scenario = reactor.handle().spawn(async {
        let mut blocked = Vec::new();
        for _ in 0..WRITERS {
            let (release, released) = mpsc::channel::<()>();
            let (start, started) = tokio::sync::oneshot::channel();
            let writer = tokio::spawn(blocking_in_place(move || {
                start.send(()).unwrap();
                released.recv()
            }));
            started.await.unwrap();
            blocked.push((release, writer));
        }
        assert_eq!(blocking(|| 1 + 1).await, 2);
        for (release, writer) in blocked {
            release.send(()).unwrap();
            writer.await.unwrap().unwrap();
        }
    });
    reactor.block_on(scenario).unwrap();
}

#[test]
fn work_in_place_stays_on_the_calling_thread() {
    let reactor = Reactor::new(1, Some(1)).unwrap();
    let threads = reactor.handle().spawn(async {
        (thread::current().id(), blocking_in_place(|| thread::current().id()).await)
    });
    let (caller, writer) = reactor.block_on(threads).unwrap();
    assert_eq!(caller, writer);
}

#[tokio::test]
async fn a_runtime_of_one_thread_sends_the_work_to_another() {
    assert_ne!(blocking_in_place(|| thread::current().id()).await, thread::current().id());
}

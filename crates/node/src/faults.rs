//! Lets a test make any supervised task of a running broker fail. No release has this module.
//!
//! `KLAMM_TASK_FAULTS` names a directory. Each task lists itself there, as `NAME.running`. It ends
//! once the test has made the file `NAME.end`, and panics once the test has made `NAME.panic`.

use std::path::PathBuf;
use std::time::Duration;

use tokio::task::JoinHandle;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

fn directory() -> Option<PathBuf> {
    std::env::var_os("KLAMM_TASK_FAULTS").map(PathBuf::from)
}

pub(crate) async fn inject(name: String, task: impl Future<Output = ()>) {
    let Some(directory) = directory() else { return task.await };
    let file = |suffix| directory.join(format!("{}.{suffix}", name.replace('/', "_")));
    std::fs::write(file("running"), "").expect("the test has made the directory");
    let fault = async {
        while !file("end").exists() {
            assert!(!file("panic").exists(), "a test asked for it");
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    tokio::select! {
        () = task => {}
        () = fault => {}
    }
}

pub(crate) fn inject_into_spawned(name: &str, task: JoinHandle<()>) -> JoinHandle<()> {
    if directory().is_none() {
        return task;
    }
    tokio::spawn(inject(name.into(), async {
        if let Err(error) = task.await {
            assert!(error.is_cancelled(), "{error}");
            std::future::pending().await
        }
    }))
}

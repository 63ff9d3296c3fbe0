//! The JVM that runs ZooKeeper. It does not outlive this process.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;

use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use tokio::sync::SetOnce;

use crate::result::CliResult;

/// What `docker/bundle-zookeeper` makes.
const HOME: &str = "/opt/klamm/zookeeper";
const MAIN_CLASS: &str = "org.apache.zookeeper.server.quorum.QuorumPeerMain";
const JVM_FLAGS: [&str; 7] = [
    "-Xms16m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djava.net.preferIPv4Stack=true",
    "-Dzookeeper.jmx.log4j.disable=true",
];
/// How many of its last warnings and errors explain the server's end.
const LINES_KEPT: usize = 6;

pub(in crate::container::quorum) fn check_is_installed() -> Result<(), &'static str> {
    if Path::new(HOME).exists() {
        return Ok(());
    }
    Err("A voter of a cluster runs ZooKeeper, which the slim image lacks: use the full image")
}

/// A program of the bundled Java. The container's variables are meant for Kafka's JVM, and may hold
/// secrets.
pub(super) fn program(name: &str) -> Command {
    let mut command = Command::new(format!("{HOME}/bin/{name}"));
    command.env_clear().stdin(Stdio::null());
    command
}

pub(in crate::container::quorum) struct Process {
    pid: Pid,
    /// Why it has ended.
    end: Arc<SetOnce<String>>,
}

impl Process {
    /// `lock` is held until the server has ended.
    pub(super) fn start(dir: &Path, settings_file: &str, lock: File) -> CliResult<Self> {
        let mut java = program("java");
        java.args(JVM_FLAGS).arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
        java.args(["-cp", &format!("{HOME}/jars/*"), MAIN_CLASS, &format!("./{settings_file}")]);
        // In a group of its own, it is spared the signal that begins the broker's hand-over.
        java.current_dir(dir).process_group(0).stderr(Stdio::piped());
        end_with_this_thread(&mut java);

        let (sender, started) = mpsc::channel();
        let end = Arc::new(SetOnce::new());
        let ending = end.clone();
        thread::Builder::new().name("zookeeper".into()).spawn(move || match java.spawn() {
            Ok(child) => {
                let _ = sender.send(Ok(Pid::from_child(&child)));
                let reason = watch(child);
                drop(lock);
                let _ = ending.set(reason);
            }
            Err(error) => drop(sender.send(Err(error))),
        })?;
        let pid = started.recv()?.map_err(|error| format!("cannot start ZooKeeper: {error}"))?;
        Ok(Self { pid, end })
    }

    pub(in crate::container::quorum) async fn ended(&self) -> String {
        self.end.wait().await.clone()
    }

    /// ZooKeeper syncs each write before it acknowledges it, and has no orderly stop.
    pub(in crate::container::quorum) async fn kill(&self) {
        if !self.end.initialized() && kill_process(self.pid, Signal::KILL).is_ok() {
            self.end.wait().await;
        }
    }
}

/// Has the kernel kill the child when the thread that spawns it ends, even by a SIGKILL.
#[expect(unsafe_code, reason = "the standard library has no safe way to run code after a fork")]
fn end_with_this_thread(command: &mut Command) {
    let request = || set_parent_process_death_signal(Some(Signal::KILL)).map_err(io::Error::from);
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(request) };
}

/// ZooKeeper logs a stack trace for every connection that ends, so its lines are for debugging.
fn watch(mut child: Child) -> String {
    let mut last = VecDeque::new();
    let output = BufReader::new(child.stderr.take().expect("it is piped"));
    for line in output.split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line).into_owned();
        tracing::debug!("ZooKeeper: {line}");
        if !line.starts_with(char::is_whitespace) {
            last.push_back(line);
            last.drain(..last.len().saturating_sub(LINES_KEPT));
        }
    }
    let status = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
    format!("ZooKeeper has ended ({status}). Its last warnings were {last:?}")
}

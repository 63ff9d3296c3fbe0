//! The image's health check, and the broker's end of it.
//!
//! A broker answers on a socket of its own, so the check needs no certificate or password, and a
//! broker that hangs gives no answer.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use klamm_node::{Supervisor, Task};
use tokio::io::AsyncWriteExt;

use super::processes;
use crate::result::CliResult;

/// Empty while a broker starts, and then the abstract name of its socket. This directory is
/// writable in a read-only container, and empty after a restart.
const ADDRESS_FILE: &str = "/dev/shm/klamm-address";
/// Only the image has this file.
const CHECK_SCRIPT: &str = "/usr/share/klamm/healthcheck";
const READY: &str = "ready";
/// Below the timeout of the image's `HEALTHCHECK`, so that the reason is reported.
const PATIENCE: Duration = Duration::from_secs(4);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// `klamm health`.
pub(crate) fn check() -> CliResult {
    let name = match fs::read_to_string(ADDRESS_FILE) {
        Ok(name) => name,
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(format!("cannot read {ADDRESS_FILE}: {error}").into());
        }
        Err(_) if processes::lead_to_a_broker() => return Err("the broker has not started".into()),
        Err(_) => return Ok(writeln!(io::stdout(), "This container runs no broker.")?),
    };
    if name.is_empty() {
        return Err("the broker is starting".into());
    }
    // Connecting has no timeout, and blocks once a hung broker's queue is full.
    let (sender, answers) = mpsc::channel();
    thread::spawn(move || sender.send(ask(&name)));
    match answers.recv_timeout(PATIENCE) {
        Ok(Ok(answer)) if answer == READY => Ok(writeln!(io::stdout(), "The broker is ready.")?),
        Ok(Ok(_)) => Err("the broker is not registered with its cluster".into()),
        Ok(Err(error)) => Err(format!("the broker has stopped: {error}").into()),
        Err(_) => Err("the broker does not answer".into()),
    }
}

fn ask(socket_name: &str) -> io::Result<String> {
    let stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(socket_name)?)?;
    io::read_to_string(stream.take(64))
}

/// Tells the health check, and whoever reads the log, when the broker serves.
pub(crate) struct Readiness(io::Result<File>);

impl Readiness {
    /// `None` outside a container. In the image, a broker without `--container` is checked too.
    pub(crate) fn starting(is_container: bool) -> Option<Self> {
        if !is_container && !Path::new(CHECK_SCRIPT).exists() {
            return None;
        }
        // Any user may have put a link there, which root must not write through.
        let _ = fs::remove_file(ADDRESS_FILE);
        Some(Self(File::create_new(ADDRESS_FILE)))
    }

    /// The node counts as ready while `is_ready` says so, until the result is dropped.
    pub(crate) fn serving<F: Future<Output = bool> + Send + 'static>(
        &self,
        supervisor: &Supervisor,
        id: i32,
        is_ready: impl Fn() -> F + Send + 'static,
    ) -> Option<Task> {
        let mut answering = None;
        match self.listen() {
            Ok(socket) => {
                answering = Some(supervisor.spawn("health check", answer(socket, is_ready)))
            }
            Err(error) => {
                tracing::warn!("Cannot set up {ADDRESS_FILE} for the health check: {error}")
            }
        }
        tracing::info!(
            "For those who wait for Kafka's words: Transitioning from RECOVERY to RUNNING. \
             Kafka Server started. [KafkaServer id={id}] started (kafka.server.KafkaServer)"
        );
        answering
    }

    fn listen(&self) -> CliResult<tokio::net::UnixListener> {
        // Containers may share a network, and with it these names.
        let name = format!("klamm-health-{:016x}", fastrand::u64(..));
        let socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        socket.set_nonblocking(true)?;
        self.0.as_ref().map_err(ToString::to_string)?.write_all_at(name.as_bytes(), 0)?;
        Ok(socket.try_into()?)
    }
}

/// Runs on the threads that serve clients, so it stalls when they do.
async fn answer<F: Future<Output = bool>>(
    socket: tokio::net::UnixListener,
    is_ready: impl Fn() -> F,
) {
    loop {
        match socket.accept().await {
            Ok((mut stream, _)) => {
                if is_ready().await {
                    // A check that has given up needs no answer.
                    let _ = stream.write_all(READY.as_bytes()).await;
                }
            }
            // The process may be out of descriptors for now.
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

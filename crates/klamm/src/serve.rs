//! `klamm serve`: runs a broker until a signal stops it.

use std::error::Error;
use std::future::ready;
use std::io;
use std::pin::pin;

use klamm_blocking::Reactor;
use klamm_broker::Broker;
use klamm_config::BrokerConfig;
use klamm_console::Console;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::SetOnce;

use crate::container::health::Readiness;
use crate::container::quorum::{Node, Until};
use crate::container::{Purpose, Setup};
use crate::result::CliResult;
use crate::settings::SettingsArgs;
use crate::{logging, systemd};

/// Run a broker until SIGTERM or SIGINT
#[derive(clap::Args, Default)]
pub(crate) struct Args {
    #[command(flatten)]
    settings: SettingsArgs,
}

pub(crate) fn run(args: Args) -> CliResult {
    logging::init(io::stdout)?;
    let readiness = Readiness::starting(args.settings.container);
    let setup = args.settings.resolve(Purpose::Serving)?;
    raise_open_file_limit();
    #[cfg(target_env = "gnu")]
    limit_idle_heap();
    let runtime = Reactor::new(setup.broker().map_or(1, |config| config.log_dirs.len()), None)?;
    let (stop, readiness) = (SetOnce::new(), readiness.as_ref());
    let run_broker = async |config, until| serve(config, readiness, &stop, until).await;
    let outcome = match setup {
        Setup::Broker(config) => {
            let until = Box::pin(async { *stop.wait().await });
            runtime.block_on(noting_signals(&stop, run_broker(*config, until)))
        }
        Setup::Node(quorum) => {
            // It outlives this function for the same reason as the runtime does.
            let node = Box::leak(Box::new(Node::open(*quorum)?));
            runtime.block_on(noting_signals(&stop, node.run(&stop, readiness, run_broker)))
        }
    };
    // After an interrupted start, recovery may still be running. It is safe to abandon. A shutdown
    // would drop tasks in any order, and the ZooKeeper client's watches panic without their session.
    std::mem::forget(runtime);
    outcome
}

/// Sets `stop` at the first signal. Further ones are ignored: `timeout` and some supervisors send
/// each one twice.
async fn noting_signals(stop: &SetOnce<()>, work: impl Future<Output = CliResult>) -> CliResult {
    let mut signals = StopSignals::listen()?;
    systemd::starting();
    let mut work = pin!(work);
    tokio::select! {
        outcome = &mut work => return outcome,
        () = signals.next() => stop.set(())?,
    }
    work.await
}

/// `stop` ends a start that is under way, and `until` a broker that serves.
async fn serve(
    config: BrokerConfig,
    readiness: Option<&Readiness>,
    stop: &SetOnce<()>,
    until: Until<'_>,
) -> CliResult {
    let mut console = Console::start(&config).await?;
    let broker = tokio::select! {
        started = Broker::start(config) => started?,
        error = console_failed(console.as_ref()) => return Err(error),
        _ = stop.wait() => return Ok(()),
    };
    console.iter_mut().for_each(|console| console.attach(&broker));
    let (id, version) = (broker.id(), env!("CARGO_PKG_VERSION"));
    let endpoints: Vec<String> = broker.endpoints().iter().map(ToString::to_string).collect();
    let status = format!("Klamm {version} is serving as broker {id} on {}", endpoints.join(", "));
    tracing::info!("{status}");
    systemd::ready(&status);
    let health_checks = readiness.map(|readiness| {
        let gateway = broker.gateway(broker.endpoints()[0].listener.clone());
        readiness.serving(broker.supervisor(), id.0, move || ready(gateway.is_admitted()))
    });
    tokio::select! {
        error = broker.failed() => return Err(error.into()),
        error = console_failed(console.as_ref()) => return Err(error),
        () = until => tracing::info!("Stopping"),
    }
    drop(health_checks);
    systemd::stopping();
    console.iter().for_each(Console::begin_stopping);
    broker.stop().await?;
    tracing::info!("Stopped");
    Ok(())
}

async fn console_failed(console: Option<&Console>) -> Box<dyn Error> {
    match console {
        Some(console) => console.failed().await.into(),
        None => std::future::pending().await,
    }
}

struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    fn listen() -> io::Result<Self> {
        let terminate = signal(SignalKind::terminate())?;
        Ok(Self { terminate, interrupt: signal(SignalKind::interrupt())? })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

/// The usual soft limit of 1,024 is too low for a broker. The JVM raises it for Kafka likewise.
fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("Cannot raise the limit on open files: {error}");
    }
}

/// Left alone, glibc learns to keep freed buffers of up to 32 MiB, so a burst of huge requests
/// would hold a hundred megabytes beyond what the limits allow. It also makes eight arenas for each
/// core, and each keeps what the passing threads that used it have freed.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "the allocator has no safe interface")]
fn limit_idle_heap() {
    const LARGE: i32 = 2 << 20;
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as i32);
    // SAFETY: `mallopt` takes two integers, and no other thread has been started yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGE);
        libc::mallopt(libc::M_ARENA_MAX, 2 * cores + 1);
    }
}

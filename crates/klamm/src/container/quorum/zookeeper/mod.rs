//! This voter's ZooKeeper server: its directory, its settings, and the way to its ports.

mod process;

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use klamm_peer::Stream;
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::{Instant, sleep, timeout};

pub(super) use self::process::{Process, check_is_installed};
use super::loopback::{CERTIFICATE_FILE, KEY_FILE, KEY_PASSWORD, LoopbackTls};
use super::message::Service;
use super::voters::Voters;
use crate::result::CliResult;

/// In the directory for metadata. A lone voter that has it no longer uses its embedded store.
pub(in crate::container) const DIR_NAME: &str = "klamm-zookeeper";
/// Holds the number of voters.
const VOTERS_FILE: &str = "voters";
const SETTINGS_FILE: &str = "zoo.cfg";
const PATIENCE: Duration = Duration::from_secs(4);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(50);

/// The server runs in its directory, whose path so needs no escaping. It refuses a plain `.`.
/// A follower that is silent for five seconds is dropped, and one may take a minute to catch up.
const FIXED_SETTINGS: &str = "\
dataDir=./.
tickTime=1000
syncLimit=5
initLimit=60
minSessionTimeout=1000
maxSessionTimeout=3600000
maxClientCnxns=0
standaloneEnabled=false
admin.enableServer=false
autopurge.purgeInterval=1
preAllocSize=4096
fastleader.maxNotificationInterval=1000
";

/// Where ZooKeeper is told that a voter is. For another voter, these are relays.
#[derive(Clone, Copy)]
pub(super) struct ServerPorts {
    pub(super) quorum: u16,
    pub(super) election: u16,
}

pub(super) enum Mode {
    Leader { epoch: i32 },
    Follower,
}

pub(super) struct LocalServer {
    dir: PathBuf,
    own: usize,
    client_port: u16,
    /// By the index of the voter.
    ports: BTreeMap<usize, ServerPorts>,
    /// Bound and not listening, which lets ZooKeeper listen and keeps other sockets off its ports.
    _reserved: [TcpSocket; 3],
    is_private: bool,
    tls: OnceLock<LoopbackTls>,
}

/// Whether ZooKeeper has run on this node, as it has on a lone voter that was joined.
pub(in crate::container) fn is_formed(data_dir: &Path) -> bool {
    data_dir.join(DIR_NAME).exists()
}

impl LocalServer {
    /// Touches no file. With `is_private`, nothing but this process can use the server's ports.
    pub(super) fn new(
        data_dir: &Path,
        own: usize,
        mut ports: BTreeMap<usize, ServerPorts>,
        is_private: bool,
    ) -> io::Result<Self> {
        let reserved = [reserve_port()?, reserve_port()?, reserve_port()?];
        let port = |index: usize| reserved[index].local_addr().map(|address| address.port());
        ports.insert(own, ServerPorts { quorum: port(0)?, election: port(1)? });
        let (dir, client_port) = (data_dir.join(DIR_NAME), port(2)?);
        let tls = OnceLock::new();
        Ok(Self { dir, own, client_port, ports, _reserved: reserved, is_private, tls })
    }

    /// Blocks, to write the server's files.
    pub(super) fn start(&self, voters: &Voters) -> CliResult<Process> {
        let dir = &self.dir;
        let unusable = |error| format!("cannot keep ZooKeeper's data in {dir:?}: {error}");
        DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(unusable)?;
        let lock = File::open(dir).map_err(unusable)?;
        lock.try_lock()
            .map_err(|_| format!("another node uses {dir:?}: give each its own volume"))?;
        self.check_voters(voters)?;
        if self.is_private {
            let tls = LoopbackTls::open(dir, || process::program("keytool"))?;
            self.tls.get_or_init(|| tls);
        }
        fs::write(dir.join("myid"), server_id(self.own).to_string()).map_err(unusable)?;
        fs::write(dir.join(SETTINGS_FILE), self.settings()).map_err(unusable)?;
        let all = Vec::from_iter(voters.all.iter().map(ToString::to_string)).join(", ");
        tracing::info!("Starting ZooKeeper for the voters {all}, with its data in {dir:?}");
        Process::start(dir, SETTINGS_FILE, lock)
    }

    /// New voters have no data, and enough of them would outvote those that do.
    fn check_voters(&self, voters: &Voters) -> CliResult {
        let (path, count) = (self.dir.join(VOTERS_FILE), voters.count().to_string());
        match fs::read_to_string(&path) {
            Ok(earlier) if earlier.trim() == count => Ok(()),
            Ok(earlier) => Err(voters
                .source
                .refuse(format!(
                    "This cluster was formed with {} of them, which is fixed as in KRaft: list \
                     those, and give any further node the role broker",
                    earlier.trim()
                ))
                .into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let mut file = NamedTempFile::new_in(&self.dir)?;
                writeln!(file, "{count}")?;
                file.as_file().sync_all()?;
                file.persist(path)?;
                Ok(self.dir.ancestors().take(2).try_for_each(|dir| File::open(dir)?.sync_all())?)
            }
            Err(error) => Err(format!("cannot read {path:?}: {error}").into()),
        }
    }

    fn settings(&self) -> String {
        let mut text = String::from(FIXED_SETTINGS);
        let mut add = |line: String| writeln!(text, "{line}").expect("a string takes any text");
        for (voter, ServerPorts { quorum, election }) in &self.ports {
            add(format!("server.{}=127.0.0.1:{quorum}:{election}", server_id(*voter)));
        }
        let key = if self.is_private { "secureClientPort" } else { "clientPort" };
        add(format!("{key}={}\n{key}Address=127.0.0.1", self.client_port));
        if self.is_private {
            add("serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory".into());
            add("sslQuorum=true".into());
            for prefix in ["ssl", "ssl.quorum"] {
                add(format!("{prefix}.clientAuth=need\n{prefix}.hostnameVerification=false"));
                add(format!("{prefix}.keyStore.location={KEY_FILE}"));
                add(format!("{prefix}.keyStore.password={KEY_PASSWORD}"));
                add(format!("{prefix}.trustStore.location={CERTIFICATE_FILE}"));
            }
        }
        text
    }

    /// Waits a while for a port of the servers'. A new leader opens its own only after its followers
    /// have begun to connect, and they cannot tell a relay's closing from a leader's death.
    pub(super) async fn connect(&self, service: Service) -> io::Result<Box<dyn Stream>> {
        let (port, patience) = match service {
            Service::Quorum => (self.ports[&self.own].quorum, PATIENCE),
            Service::Election => (self.ports[&self.own].election, PATIENCE),
            Service::Client | Service::Status => (self.client_port, Duration::ZERO),
        };
        let deadline = Instant::now() + patience;
        let socket = loop {
            match TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await {
                Err(_) if Instant::now() < deadline => sleep(PAUSE).await,
                connected => break connected?,
            }
        };
        socket.set_nodelay(true)?;
        match self.tls()? {
            Some(tls) => timeout(PATIENCE, tls.connect(socket)).await?,
            None => Ok(Box::new(socket)),
        }
    }

    /// Takes a connection that the server has made to a relay.
    pub(super) async fn accept(&self, socket: TcpStream) -> io::Result<Box<dyn Stream>> {
        match self.tls()? {
            Some(tls) => timeout(PATIENCE, tls.accept(socket)).await?,
            None => Ok(Box::new(socket)),
        }
    }

    fn tls(&self) -> io::Result<Option<&LoopbackTls>> {
        match self.tls.get() {
            None if self.is_private => Err(io::ErrorKind::NotConnected.into()),
            tls => Ok(tls),
        }
    }

    /// A server opens an election's connection with its id and address, and may be called back
    /// there. That address is on its own loopback, so this returns the greeting with our relay's.
    pub(super) async fn translate_greeting(&self, from: &mut impl Stream) -> io::Result<Vec<u8>> {
        let (version, id) = (from.read_i64().await?, from.read_u64().await?);
        let length = from.read_u32().await?;
        tokio::io::copy(&mut from.take(length.into()), &mut tokio::io::sink()).await?;
        let ports = self.ports.iter().find(|(voter, _)| server_id(**voter) == id);
        let (_, ports) = ports.ok_or_else(|| io::Error::other("it is no voter"))?;
        let address = format!("127.0.0.1:{}", ports.election);
        let length = (address.len() as u32).to_be_bytes();
        Ok([&version.to_be_bytes()[..], &id.to_be_bytes(), &length, address.as_bytes()].concat())
    }

    /// `None` unless the server leads or follows a majority.
    pub(super) async fn mode(&self) -> Option<Mode> {
        let ask = async {
            let mut stream = self.connect(Service::Client).await?;
            stream.write_all(b"srvr").await?;
            stream.flush().await?;
            let mut answer = Vec::new();
            // The server may end TLS without notice.
            let _ = stream.read_to_end(&mut answer).await;
            io::Result::Ok(String::from_utf8_lossy(&answer).into_owned())
        };
        let answer = timeout(PATIENCE, ask).await.ok()?.ok()?;
        let field = |name: &str| answer.lines().find_map(|line| line.strip_prefix(name));
        if field("Mode: ")? != "leader" {
            return Some(Mode::Follower);
        }
        let zxid = i64::from_str_radix(field("Zxid: 0x")?, 16).ok()?;
        Some(Mode::Leader { epoch: (zxid >> 32) as i32 })
    }

    pub(super) async fn wait_serving(&self) {
        let mut next_complaint = Instant::now() + COMPLAINT_INTERVAL;
        while self.mode().await.is_none() {
            if Instant::now() >= next_complaint {
                tracing::warn!("Waiting for a majority of the voters to elect a leader");
                next_complaint = Instant::now() + COMPLAINT_INTERVAL;
            }
            sleep(4 * PAUSE).await;
        }
    }
}

fn server_id(voter: usize) -> u64 {
    voter as u64 + 1
}

fn reserve_port() -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    // Set only now, so that the kernel has chosen a port which nothing shares.
    socket.set_reuseaddr(true)?;
    Ok(socket)
}

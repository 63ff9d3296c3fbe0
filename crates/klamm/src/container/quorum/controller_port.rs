//! Serves the controller's port: checks who calls, and connects other nodes to this one's ZooKeeper.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_peer::Stream;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::{
    ApiVersionsRequest, DescribeClusterRequest, DescribeClusterResponse, DescribeQuorumRequest,
    DescribeQuorumResponse,
};
use klamm_security::acl::{Caller, Operation};
use klamm_security::{ListenerSecurity, Principal};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsAcceptor;

use super::description::Description;
use super::kafka_call::KafkaCall;
use super::logins::{Login, Logins};
use super::message::{self, Phase, Reply, Request, Service, Status};
use super::remote::RemoteVoters;
use super::rights::Rights;
use super::state::{Failure, State};
use super::tree::Tree;
use super::voters::Voters;
use super::zookeeper::{LocalServer, Mode};
use super::{sasl, streams};
use crate::container::listeners::is_loopback;

/// Callers try again several times a second.
const LOG_INTERVAL: Duration = Duration::from_secs(5);
const OTHER_VOTERS: &str = "the two nodes list different voters: give all nodes the same list";
const NO_VOTER: &str = "it does not find itself among the voters: if it is one, add its address \
                        to advertised.listeners under the controller's listener";
const LISTED_ON_LOOPBACK: &str = "it lists itself at a loopback address, so no other host may \
                                  join: list it at an address that the other nodes use";

/// A caller's connection, and the one to ZooKeeper that it is to be joined with.
type Tunnel = (Box<dyn Stream>, Box<dyn Stream>);

pub(super) struct ControllerPort {
    pub(super) security: ListenerSecurity,
    pub(super) rights: Option<Rights>,
    pub(super) cluster_id: Option<String>,
    pub(super) node_id: i32,
    pub(super) voters: Voters,
    /// `None` for a controller that is not among the voters.
    pub(super) local: Option<Arc<LocalServer>>,
    /// `None` for the only voter.
    pub(super) remotes: Option<Arc<RemoteVoters>>,
    pub(super) tree: Tree,
    pub(super) state: Arc<State>,
    pub(super) last_logged: Mutex<Option<Instant>>,
}

impl ControllerPort {
    /// Never returns.
    pub(super) async fn serve(self: Arc<Self>, listener: TcpListener) {
        let logins = Logins::new();
        loop {
            let (socket, address, login) = logins.accept(&listener).await;
            tokio::spawn(self.clone().serve_caller(socket, address, login));
        }
    }

    async fn serve_caller(self: Arc<Self>, socket: TcpStream, address: SocketAddr, login: Login) {
        let answered = timeout(self.security.timeout, self.answer(socket, address)).await;
        drop(login);
        match answered {
            Ok(Ok(Some((caller, server)))) => streams::join(caller, server).await,
            Ok(Err(failure)) if !is_hang_up(&failure) => self.log_refusal(address, &failure),
            _ => {}
        }
    }

    async fn answer(&self, socket: TcpStream, from: SocketAddr) -> Result<Option<Tunnel>, Failure> {
        let (mut stream, principal) = self.authenticate(socket).await?;
        let caller = Caller { principal: &principal, address: from.ip() };
        loop {
            let frame = message::read_frame(&mut stream).await?;
            match serde_json::from_slice(&frame) {
                Ok(request) => return self.answer_node(stream, caller, request).await,
                Err(_) => self.answer_tool(&mut stream, caller, KafkaCall::parse(frame)?).await?,
            }
        }
    }

    async fn authenticate(
        &self,
        socket: TcpStream,
    ) -> Result<(Box<dyn Stream>, Principal), Failure> {
        let (mut stream, mut principal): (Box<dyn Stream>, _) = match &self.security.tls {
            None => (Box::new(socket), Principal::ANONYMOUS),
            Some(tls) => {
                let loading = tls.clone();
                let acceptor = TlsAcceptor::from(blocking(move || loading.config()).await);
                let stream = acceptor.accept(socket).await?;
                let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
                let principal =
                    tls.principal(certificate.filter(|_| self.security.sasl.is_none()))?;
                (Box::new(stream), principal)
            }
        };
        if let Some(server) = &self.security.sasl {
            principal = sasl::log_in(&mut stream, server).await?;
        }
        Ok((stream, principal))
    }

    async fn answer_node(
        &self,
        mut stream: Box<dyn Stream>,
        caller: Caller<'_>,
        request: Request,
    ) -> Result<Option<Tunnel>, Failure> {
        let server = match self.admit(&request, caller).await {
            Ok(server) => server,
            Err(failure) => {
                message::send(&mut stream, &Reply::Err(failure.to_string())).await?;
                return Err(failure);
            }
        };
        // Such a caller learns that the metadata is here, and waits for this node to get its list.
        if !self.lists_more_voters(&request) {
            let _ = self.state.is_joined.set(());
        }
        let connected = match request.service {
            Service::Status => {
                message::send(&mut stream, &Reply::Ok(Some(self.status().await))).await?;
                return Ok(None);
            }
            // A broker that found the tree empty would make a new cluster of it.
            Service::Client if self.state.phase() == Phase::Embedded => {
                Err("its metadata is moving to ZooKeeper")
            }
            service => server.connect(service).await.map_err(|_| "its ZooKeeper is not ready"),
        };
        let reply: Reply = connected.as_ref().map(|_| None).map_err(ToString::to_string);
        message::send(&mut stream, &reply).await?;
        let Ok(mut local) = connected else { return Ok(None) };
        if request.service == Service::Election {
            local.write_all(&server.translate_greeting(&mut stream).await?).await?;
            local.flush().await?;
        }
        Ok(Some((stream, local)))
    }

    async fn admit(&self, request: &Request, caller: Caller<'_>) -> Result<&LocalServer, Failure> {
        let is_from_voter = matches!(request.service, Service::Quorum | Service::Election);
        let is_allowed = match &self.rights {
            Some(rights) if is_from_voter => rights.is_super_user(caller),
            _ => self.allows(caller, Operation::ClusterAction).await?,
        };
        if !is_allowed {
            let user = caller.principal.name();
            return Err(format!("User:{user} may not act as a node: add it to super.users").into());
        }
        if let (Some(theirs), Some(ours)) = (&request.cluster_id, &self.cluster_id)
            && theirs != ours
        {
            return Err("the two nodes have different cluster ids: give all nodes the same".into());
        }
        let agrees =
            request.voters == self.voters.count() && Some(request.voter) == self.voters.own;
        let is_embedded = self.state.phase() == Phase::Embedded;
        let only_asks = is_embedded && request.service == Service::Status;
        if (is_from_voter && !agrees) || (self.lists_more_voters(request) && !only_asks) {
            return Err(OTHER_VOTERS.into());
        }
        let is_on_loopback = self.voters.is_lone() && is_loopback(&self.voters.all[0].host);
        if is_embedded && is_on_loopback && !caller.address.to_canonical().is_loopback() {
            return Err(LISTED_ON_LOOPBACK.into());
        }
        if let Some(reason) = self.state.cannot_be_joined.get() {
            return Err(reason.as_str().into());
        }
        Ok(self.local.as_deref().ok_or(NO_VOTER)?)
    }

    /// A broker may list fewer, as its bootstrap servers.
    fn lists_more_voters(&self, request: &Request) -> bool {
        request.voters > self.voters.count()
    }

    async fn allows(&self, caller: Caller<'_>, on_cluster: Operation) -> Result<bool, Failure> {
        match &self.rights {
            Some(rights) => rights.allows(caller, on_cluster, &self.tree, self.state.phase()).await,
            None => Ok(true),
        }
    }

    async fn answer_tool(
        &self,
        stream: &mut impl Stream,
        caller: Caller<'_>,
        call: KafkaCall,
    ) -> Result<(), Failure> {
        let denied = ErrorCode::ClusterAuthorizationFailed.code();
        if call.is::<ApiVersionsRequest>() {
            call.list_versions(stream).await
        } else if call.is::<DescribeQuorumRequest>() {
            let mut response = DescribeQuorumResponse::default().with_error_code(denied);
            if self.allows(caller, Operation::Describe).await? {
                response = self.describe().await.of_quorum();
            }
            call.answer::<DescribeQuorumRequest>(stream, response).await
        } else if call.is::<DescribeClusterRequest>() {
            let mut response = DescribeClusterResponse::default().with_error_code(denied);
            if self.allows(caller, Operation::Describe).await? {
                let wanted = call.request::<DescribeClusterRequest>()?.endpoint_type;
                response = self.describe().await.of_cluster(wanted, self.cluster_id().await?);
            }
            call.answer::<DescribeClusterRequest>(stream, response).await
        } else {
            Err("it is a client or a KRaft node: clients use a broker's port, and every node must \
                 run Klamm"
                .into())
        }
    }

    async fn status(&self) -> Status {
        let phase = self.state.phase();
        let mode = match &self.local {
            Some(_) if phase == Phase::Embedded && self.voters.is_lone() => {
                Some(Mode::Leader { epoch: 0 })
            }
            Some(server) => server.mode().await,
            None => None,
        };
        let leads_in = if let Some(Mode::Leader { epoch }) = mode { Some(epoch) } else { None };
        Status { node_id: self.node_id, phase, has_majority: mode.is_some(), leads_in }
    }

    async fn describe(&self) -> Description {
        let mut statuses = Vec::new();
        if let Some(own) = self.voters.own {
            statuses.push((own, self.status().await));
        }
        if let Some(remotes) = &self.remotes {
            statuses.extend(remotes.statuses().await);
        }
        statuses.sort_by_key(|(voter, _)| *voter);
        Description(
            statuses.into_iter().map(|(at, it)| (self.voters.all[at].clone(), it)).collect(),
        )
    }

    /// Empty if none was given, and no broker has made one up yet.
    async fn cluster_id(&self) -> Result<String, Failure> {
        if let Some(given) = &self.cluster_id {
            return Ok(given.clone());
        }
        let image = self.tree.image(self.state.phase()).await?;
        Ok(image.map(|image| image.cluster_id().to_owned()).unwrap_or_default())
    }

    fn log_refusal(&self, address: SocketAddr, failure: &Failure) {
        let mut last = self.last_logged.lock();
        if last.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!("The controller's port has refused {}: {failure}", address.ip());
        }
    }
}

/// A health check connects and leaves.
fn is_hang_up(failure: &Failure) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    let kind = failure.downcast_ref().map(io::Error::kind);
    matches!(kind, Some(BrokenPipe | ConnectionReset | UnexpectedEof))
}

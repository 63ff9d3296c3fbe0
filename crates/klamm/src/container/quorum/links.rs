//! A node's relays and its controller port. They have a thread of their own, so that a busy broker
//! does not delay the voters' heartbeats.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_broker::bind_endpoint;
use klamm_node::{Supervisor, Task};
use klamm_security::ListenerSecurity;
use tokio::runtime::{self, Runtime};

use super::controller_port::ControllerPort;
use super::listener::ControllerListener;
use super::member::Member;
use super::message::Service;
use super::relay::{ClientRelays, RelayPort, Target};
use super::remote::RemoteVoters;
use super::rights::Rights;
use super::state::State;
use super::tree::Tree;
use super::zookeeper::{LocalServer, ServerPorts};
use crate::result::CliResult;

pub(crate) struct Links {
    pub(super) supervisor: Supervisor,
    /// `None` if this node is no voter.
    pub(super) local: Option<Arc<LocalServer>>,
    /// `None` if there is no other voter.
    pub(super) remotes: Option<Arc<RemoteVoters>>,
    tasks: Vec<Task>,
    runtime: Option<Runtime>,
}

impl Links {
    /// For a node that serves. Blocks, to read stores.
    pub(super) fn open(
        member: &Member,
        listener: &ControllerListener,
        relays: ClientRelays,
        state: Arc<State>,
    ) -> CliResult<Self> {
        let mut links = Self::new()?;
        let handle = links.handle();
        let _on_its_thread = handle.enter();
        let voters = &member.voters;
        if voters.others().next().is_some() {
            let remotes = RemoteVoters::new(voters, listener, member.cluster_id.clone())?;
            links.remotes = Some(Arc::new(remotes));
        }
        if let Some(own) = voters.own {
            links.link_servers(member, own, listener.is_secured())?;
        }
        let tree = Tree::new(member.log_dirs.clone(), relays.connect_string());
        links.relay_broker(relays, voters.own, listener.is_secured())?;
        if voters.is_controller {
            let port = ControllerPort {
                security: ListenerSecurity::load(&listener.0, listener.endpoint())?,
                rights: Rights::new(&listener.0),
                cluster_id: member.cluster_id.clone(),
                node_id: member.node_id.map_or(-1, u32::cast_signed),
                voters: voters.clone(),
                local: links.local.clone(),
                remotes: links.remotes.clone(),
                tree,
                state,
                last_logged: Default::default(),
            };
            links.listen(Arc::new(port), listener)?;
        }
        Ok(links)
    }

    /// For a command that runs beside a node, and so reaches every voter through its controller port.
    pub(super) fn for_command(
        member: &Member,
        listener: &ControllerListener,
        relays: ClientRelays,
    ) -> CliResult<Self> {
        let mut links = Self::new()?;
        let handle = links.handle();
        let _on_its_thread = handle.enter();
        let remotes = RemoteVoters::new(&member.voters, listener, member.cluster_id.clone())?;
        links.remotes = Some(Arc::new(remotes));
        links.relay_broker(relays, None, listener.is_secured())?;
        Ok(links)
    }

    fn new() -> CliResult<Self> {
        let mut builder = runtime::Builder::new_multi_thread();
        let runtime = Some(builder.worker_threads(1).thread_name("quorum").enable_all().build()?);
        let (supervisor, tasks) = (Supervisor::default(), Vec::new());
        Ok(Self { supervisor, local: None, remotes: None, tasks, runtime })
    }

    fn handle(&self) -> runtime::Handle {
        self.runtime.as_ref().expect("it is taken only by the drop").handle().clone()
    }

    fn spawn(&mut self, name: &str, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.push(self.supervisor.spawn(name, task));
    }

    /// Gives this voter's server a way to the two ports of each other's.
    fn link_servers(&mut self, member: &Member, own: usize, is_private: bool) -> CliResult {
        let (mut relays, mut ports) = (Vec::new(), BTreeMap::new());
        for voter in member.voters.others() {
            let (quorum, election) = (RelayPort::bind()?, RelayPort::bind()?);
            ports.insert(voter, ServerPorts { quorum: quorum.number, election: election.number });
            relays.extend([(quorum, voter, Service::Quorum), (election, voter, Service::Election)]);
        }
        let local = Arc::new(LocalServer::new(&member.data_dir, own, ports, is_private)?);
        for (port, voter, service) in relays {
            let remotes = self.remotes.clone().expect("there is another voter");
            self.spawn(
                "ZooKeeper's relay",
                port.serve_server(local.clone(), remotes, voter, service)?,
            );
        }
        self.local = Some(local);
        Ok(())
    }

    fn relay_broker(
        &mut self,
        relays: ClientRelays,
        own: Option<usize>,
        is_private: bool,
    ) -> CliResult {
        for (voter, port) in relays.0.into_iter().enumerate() {
            let target = match (&self.local, &self.remotes) {
                (Some(local), _) if own == Some(voter) => Target::Local(local.clone()),
                (_, remotes) => Target::Remote(remotes.clone().expect("it is another's"), voter),
            };
            self.spawn("broker's relay", port.serve_broker(target, is_private)?);
        }
        Ok(())
    }

    fn listen(&mut self, port: Arc<ControllerPort>, listener: &ControllerListener) -> CliResult {
        let mut endpoint = listener.endpoint().clone();
        let bound = self.handle().block_on(bind_endpoint(&mut endpoint, &listener.0));
        let cannot = |error| format!("cannot listen on {endpoint}: {error}");
        for socket in bound.map_err(cannot)? {
            let socket = socket.listen(listener.0.socket_listen_backlog_size).map_err(cannot)?;
            self.spawn("controller's port", port.clone().serve(socket));
        }
        Ok(())
    }
}

impl Drop for Links {
    /// A look-up of a name cannot be interrupted, and is not waited for.
    fn drop(&mut self) {
        self.tasks.clear();
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

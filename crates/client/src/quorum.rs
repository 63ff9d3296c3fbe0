//! Who controls a cluster, and who could.

use std::time::Duration;

use kafka_protocol::protocol::Request;
use klamm_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use klamm_protocol::messages::describe_quorum_response::{Node, ReplicaState};
use klamm_protocol::messages::{DescribeClusterRequest, DescribeQuorumRequest};
use klamm_protocol::{BrokerId, ErrorCode, Offset, Timestamp, TopicId};

use crate::client::wire;
use crate::{Address, Client, Error, Result};

/// Klamm serves this version without advertising it.
const KLAMMS_VERSION: i16 = 2;
const CONTROLLER_ENDPOINTS: i8 = 2;

pub struct Quorum {
    pub cluster_id: String,
    pub leader: BrokerId,
    pub epoch: i32,
    /// `None` on Klamm, which has no metadata log.
    pub high_watermark: Option<Offset>,
    pub voters: Vec<QuorumNode>,
    pub observers: Vec<QuorumNode>,
}

pub struct QuorumNode {
    pub id: BrokerId,
    /// It has the form of a topic's id.
    pub directory_id: Option<TopicId>,
    /// By the name of the listener.
    pub endpoints: Vec<(String, Address)>,
    pub log_end: Option<Offset>,
    pub last_caught_up: Option<Timestamp>,
}

impl Client {
    /// Asks only the addresses that the client knows already, which may be those of KRaft's
    /// controllers. It fails while the cluster has no controller.
    pub async fn quorum(&self) -> Result<Quorum> {
        self.retry(|| self.ask_any(|address| async move { self.ask_quorum(&address).await })).await
    }

    async fn ask_quorum(&self, address: &Address) -> Result<Quorum> {
        let log = TopicData::default()
            .with_topic_name(wire("__cluster_metadata"))
            .with_partitions(vec![PartitionData::default()]);
        let request = DescribeQuorumRequest::default().with_topics(vec![log]);
        let reply = if self.api_versions(address).await?.contains_key(&DescribeQuorumRequest::KEY) {
            self.send(address, &request).await?
        } else {
            self.exchange(address, &request, KLAMMS_VERSION, Duration::ZERO).await?
        };
        Error::check_with(reply.error_code, &reply.error_message)?;
        let state = reply.topics.first().and_then(|topic| topic.partitions.first());
        let state = state.ok_or_else(Error::unanswered)?;
        Error::check_with(state.error_code, &state.error_message)?;
        let read = |replicas: &[ReplicaState]| {
            replicas.iter().map(|replica| QuorumNode::read(replica, &reply.nodes)).collect()
        };
        Ok(Quorum {
            cluster_id: self.cluster_id(address).await?,
            leader: BrokerId::from_wire(state.leader_id.0).ok_or(ErrorCode::LeaderNotAvailable)?,
            epoch: state.leader_epoch,
            high_watermark: Offset::from_wire(state.high_watermark),
            voters: read(&state.current_voters),
            observers: read(&state.observers),
        })
    }

    /// KRaft's controllers do not serve Metadata.
    async fn cluster_id(&self, address: &Address) -> Result<String> {
        let request = DescribeClusterRequest::default();
        let mut reply = self.send(address, &request).await?;
        if reply.error_code == ErrorCode::MismatchedEndpointType.code() {
            reply = self.send(address, &request.with_endpoint_type(CONTROLLER_ENDPOINTS)).await?;
        }
        Error::check_with(reply.error_code, &reply.error_message)?;
        Ok(reply.cluster_id.to_string())
    }
}

impl QuorumNode {
    fn read(replica: &ReplicaState, nodes: &[Node]) -> Self {
        let own = nodes.iter().filter(|node| node.node_id == replica.replica_id);
        let endpoints = own.flat_map(|node| &node.listeners).map(|listener| {
            (listener.name.to_string(), Address::from_wire(&listener.host, listener.port.into()))
        });
        let directory = replica.replica_directory_id;
        let caught_up = replica.last_caught_up_timestamp;
        Self {
            id: replica.replica_id.into(),
            directory_id: (!directory.is_nil()).then_some(TopicId(directory)),
            endpoints: endpoints.collect(),
            log_end: Offset::from_wire(replica.log_end_offset),
            last_caught_up: (caught_up >= 0).then_some(Timestamp(caught_up)),
        }
    }
}

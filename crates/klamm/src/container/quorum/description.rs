//! Answers `kafka-metadata-quorum --bootstrap-controller`, with which compose files check a
//! controller's health. The leader is ZooKeeper's. There is no metadata log, so every offset is -1.

use klamm_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use klamm_protocol::messages::describe_quorum_response::{PartitionData, ReplicaState, TopicData};
use klamm_protocol::messages::{DescribeClusterResponse, DescribeQuorumResponse};
use klamm_protocol::{ErrorCode, TopicName};

use super::message::Status;
use super::voters::Voter;

const CONTROLLER_ENDPOINTS: i8 = 2;

/// The voters that answer.
pub(super) struct Description(pub(super) Vec<(Voter, Status)>);

impl Description {
    /// Its id and its epoch.
    fn leader(&self) -> Option<(i32, i32)> {
        let leaders = self.0.iter().filter_map(|(_, it)| Some((it.node_id, it.leads_in?)));
        leaders.max_by_key(|(_, epoch)| *epoch)
    }

    pub(super) fn of_quorum(&self) -> DescribeQuorumResponse {
        let Some((leader, epoch)) = self.leader() else {
            let code = ErrorCode::LeaderNotAvailable.code();
            return DescribeQuorumResponse::default().with_error_code(code);
        };
        let voters = self.0.iter().map(|(_, status)| {
            ReplicaState::default().with_replica_id(status.node_id.into()).with_log_end_offset(-1)
        });
        let quorum = PartitionData::default()
            .with_leader_id(leader.into())
            .with_leader_epoch(epoch)
            .with_high_watermark(-1)
            .with_current_voters(voters.collect());
        let log = TopicData::default()
            .with_topic_name((&TopicName::from("__cluster_metadata")).into())
            .with_partitions(vec![quorum]);
        DescribeQuorumResponse::default().with_topics(vec![log])
    }

    /// As in KRaft, a client that asks for brokers is told that it has the wrong port.
    pub(super) fn of_cluster(&self, endpoint_type: i8, id: String) -> DescribeClusterResponse {
        let response = DescribeClusterResponse::default();
        if endpoint_type != CONTROLLER_ENDPOINTS {
            return response.with_error_code(ErrorCode::MismatchedEndpointType.code());
        }
        let nodes = self.0.iter().map(|(voter, status)| {
            DescribeClusterBroker::default()
                .with_broker_id(status.node_id.into())
                .with_host(voter.host.clone().into())
                .with_port(voter.port.into())
        });
        response
            .with_endpoint_type(CONTROLLER_ENDPOINTS)
            .with_cluster_id(id.into())
            .with_controller_id(self.leader().map_or(-1, |(leader, _)| leader).into())
            .with_brokers(nodes.collect())
    }
}

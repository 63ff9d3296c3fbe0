//! DescribeCluster: the cluster's id and its brokers. There are no controller endpoints to list.

use klamm_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use klamm_protocol::messages::{DescribeClusterRequest, DescribeClusterResponse};
use klamm_protocol::{ApiError, ErrorCode};

use super::Context;
use super::shared::Nodes;

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

pub(super) async fn handle(
    context: &Context<'_>,
    request: DescribeClusterRequest,
) -> DescribeClusterResponse {
    if let Err(error) = check_endpoint_type(request.endpoint_type) {
        return DescribeClusterResponse::default()
            .with_error_code(error.code.code())
            .with_error_message(error.wire_message());
    }
    let operations = context.cluster_operations(request.include_cluster_authorized_operations);
    let nodes = Nodes::of(context);
    let config = context.services.config();
    let brokers = nodes.all(&config).map(|node| {
        DescribeClusterBroker::default()
            .with_broker_id(node.id)
            .with_host(node.host)
            .with_port(node.port)
            .with_rack(node.rack)
    });
    DescribeClusterResponse::default()
        .with_cluster_id(nodes.image.cluster_id().to_string().into())
        .with_controller_id(nodes.controller())
        .with_brokers(brokers.collect())
        .with_cluster_authorized_operations(operations)
}

fn check_endpoint_type(endpoint_type: i8) -> Result<(), ApiError> {
    match endpoint_type {
        BROKERS => Ok(()),
        CONTROLLERS => Err(ApiError::new(
            ErrorCode::MismatchedEndpointType,
            "The request was sent to an endpoint of type BROKER, but we wanted an endpoint of \
             type CONTROLLER",
        )),
        other => Err(ApiError::new(
            ErrorCode::UnsupportedEndpointType,
            format!("Unsupported endpoint type {other}"),
        )),
    }
}

//! The input is a request frame without its size.

use std::fmt::Debug;

use bytes::Bytes;
use kafka_protocol::protocol::{Request, StrBytes};
use klamm_protocol::decode;
use klamm_protocol::frame::{SIZE_PREFIX, decode_request_header, encode_request, frame_length};
use klamm_protocol::messages::create_topics_request::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig,
};
use klamm_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use klamm_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use klamm_protocol::messages::metadata_request::MetadataRequestTopic;
use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{
    ApiVersionsRequest, ConsumerGroupHeartbeatRequest, CreateTopicsRequest, FetchRequest,
    JoinGroupRequest, MetadataRequest, ProduceRequest, SaslAuthenticateRequest,
};

pub fn check(input: &[u8]) -> Option<()> {
    let mut frame = Bytes::copy_from_slice(input);
    let header = decode_request_header(&mut frame).ok()?;
    let check = match header.request_api_key {
        ApiVersionsRequest::KEY => check_message::<ApiVersionsRequest>,
        ConsumerGroupHeartbeatRequest::KEY => check_message::<ConsumerGroupHeartbeatRequest>,
        CreateTopicsRequest::KEY => check_message::<CreateTopicsRequest>,
        FetchRequest::KEY => check_message::<FetchRequest>,
        JoinGroupRequest::KEY => check_message::<JoinGroupRequest>,
        MetadataRequest::KEY => check_message::<MetadataRequest>,
        ProduceRequest::KEY => check_message::<ProduceRequest>,
        SaslAuthenticateRequest::KEY => check_message::<SaslAuthenticateRequest>,
        _ => return None,
    };
    check(frame, header.request_api_version)
}

fn check_message<R: Request + PartialEq + Debug>(message: Bytes, version: i16) -> Option<()> {
    let request: R = decode(message.clone(), version).ok()?;
    let unguarded = R::decode(&mut { message }, version).unwrap();
    assert_eq!(request, unguarded, "the guard changed a value");

    let mut again = Bytes::from(frame(&request, version)?);
    assert_eq!(decode_request_header(&mut again).unwrap().request_api_version, version);
    assert_eq!(decode::<R>(again, version).unwrap(), request);
    Some(())
}

fn frame<R: Request>(request: &R, version: i16) -> Option<Vec<u8>> {
    let mut frame = Vec::new();
    encode_request(&mut frame, 1, StrBytes::from_static_str("client"), version, request).ok()?;
    assert_eq!(frame_length(&frame, usize::MAX).unwrap(), Some(frame.len()));
    Some(frame.split_off(SIZE_PREFIX))
}

/// Each request in its oldest and its newest version.
pub fn seeds() -> Vec<Vec<u8>> {
    fn both<R: Request>(request: R) -> [Vec<u8>; 2] {
        [R::VERSIONS.min, R::VERSIONS.max].map(|version| frame(&request, version).unwrap())
    }
    let bytes = || Bytes::from_static(b"bytes");
    let produced = PartitionProduceData::default().with_records(Some(bytes()));
    let produced = TopicProduceData::default().with_partition_data(vec![produced; 2]);
    let fetched = FetchTopic::default().with_partitions(vec![FetchPartition::default(); 2]);
    let created = CreatableTopic::default()
        .with_assignments(vec![CreatableReplicaAssignment::default()])
        .with_configs(vec![CreatableTopicConfig::default()]);
    let protocol = JoinGroupRequestProtocol::default().with_metadata(bytes());
    [
        both(ApiVersionsRequest::default()),
        both(ConsumerGroupHeartbeatRequest::default().with_topic_partitions(Some(Vec::new()))),
        both(CreateTopicsRequest::default().with_topics(vec![created])),
        both(FetchRequest::default().with_max_bytes(1 << 30).with_topics(vec![fetched])),
        both(JoinGroupRequest::default().with_protocols(vec![protocol])),
        both(MetadataRequest::default().with_topics(Some(vec![MetadataRequestTopic::default()]))),
        both(ProduceRequest::default().with_topic_data(vec![produced])),
        both(SaslAuthenticateRequest::default().with_auth_bytes(bytes())),
    ]
    .concat()
}

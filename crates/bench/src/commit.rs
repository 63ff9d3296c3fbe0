//! `klamm-bench commit`: what a consumer sends that assigns itself a partition.

use std::net::SocketAddr;

use bytes::Bytes;
use klamm_protocol::frame::decode_response;
use klamm_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_protocol::messages::{GroupId, OffsetCommitRequest, OffsetCommitResponse, TopicName};

use crate::coordinators::{self, KeyType};
use crate::error::Result;
use crate::frames::encode;
use crate::link::{BrokerConnection, check_code};
use crate::load::{ScriptedClient, Topic, assign_connections};
use crate::run::{Client, Run, all};

/// The last version that names topics rather than their ids.
const VERSION: i16 = 9;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    topic: Topic,
    #[command(flatten)]
    run: Run,
    #[arg(long)]
    groups: usize,
    #[arg(long)]
    connections: usize,
}

pub(crate) async fn run(Options { topic, run, groups, connections }: Options) -> Result<()> {
    let coordinators = coordinators::find(topic.leader(0), KeyType::Group, groups).await?;
    let shares = assign_connections(&coordinators, connections).into_iter();
    let clients = shares.map(|(coordinator, groups)| client(coordinator, groups, topic.name()));
    run.time(all(clients).await?, 0).await
}

/// A connection whose groups exist. Like `commitSync`, it waits for each reply.
async fn client(broker: SocketAddr, groups: Vec<usize>, topic: TopicName) -> Result<impl Client> {
    let mut link = BrokerConnection::open(broker, None).await?;
    let mut scripts = Vec::new();
    for group in groups {
        link.call(&request(group, &topic, 0), VERSION, code).await?;
        // No commit repeats the one before it.
        let script = [1, 2].iter().map(|&offset| encode(&request(group, &topic, offset), VERSION));
        scripts.push(script.collect::<Result<_>>()?);
    }
    Ok(ScriptedClient { link, scripts, in_flight: 1, check })
}

fn request(group: usize, topic: &TopicName, offset: i64) -> OffsetCommitRequest {
    let partition = OffsetCommitRequestPartition::default().with_committed_offset(offset);
    let topic = OffsetCommitRequestTopic::default()
        .with_name(topic.clone())
        .with_partitions(vec![partition]);
    OffsetCommitRequest::default()
        .with_group_id(GroupId(coordinators::key(group)))
        .with_generation_id_or_member_epoch(-1)
        .with_topics(vec![topic])
}

fn check(reply: Bytes) -> Result<()> {
    check_code(code(&decode_response::<OffsetCommitRequest>(reply, VERSION)?.1)?)
}

fn code(reply: &OffsetCommitResponse) -> Result<i16> {
    let partition = reply.topics.first().and_then(|topic| topic.partitions.first());
    Ok(partition.ok_or("the reply names no partition")?.error_code)
}

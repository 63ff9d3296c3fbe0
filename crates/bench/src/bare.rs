//! `klamm-bench bare`: the limit that a broker can approach.
//!
//! A produce is read, checksummed, written to a file and answered with a fixed reply. A fetch is
//! answered with `sendfile`. Only the generator can talk to it: after ApiVersions a connection
//! keeps to one partition and one kind of request, and what is fetched has the right size but is
//! not batches.
//!
//! With `--sync`, a produce is answered only once it is on the disk. All partitions of a topic then
//! share one file, so that one `fdatasync` serves them all, and nothing can be fetched.

use std::fs::File;
use std::hint::black_box;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::decode;
use klamm_protocol::frame::{Hole, decode_request_header, encode_response, records_placeholder};
use klamm_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use klamm_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use klamm_protocol::messages::{
    ApiKey, ApiVersionsResponse, FetchRequest, FetchResponse, ProduceRequest, ProduceResponse,
};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::unbounded_channel;

use crate::error::Result;
use crate::frames::{self, CORRELATION_ID, VERSION};
use crate::link::API_VERSIONS_VERSION;
use crate::synced_file::{SyncedFile, SyncedFiles};

type Connection = frames::Connection<TcpStream>;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[arg(long)]
    listen: SocketAddr,
    /// Holds one file for each partition, named `<topic>-<partition>`.
    #[arg(long)]
    directory: PathBuf,
    /// Answers a produce only after a sync. A topic then has one file, `<topic>-all`.
    #[arg(long)]
    sync: bool,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let listener = TcpListener::bind(options.listen).await?;
    let synced = options.sync.then(|| Arc::new(SyncedFiles::new(options.directory.clone())));
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        let connection = Connection::new(socket);
        let directory = options.directory.clone();
        let synced = synced.clone();
        tokio::spawn(async move {
            if let Err(error) = serve(connection, &directory, synced.as_deref()).await {
                eprintln!("klamm-bench: {error}");
            }
        });
    }
}

async fn serve(
    mut connection: Connection,
    directory: &Path,
    synced: Option<&SyncedFiles>,
) -> Result<()> {
    if connection.receive().await?.is_none() {
        return Ok(());
    }
    let (versions, mut reply) = (ApiVersionsResponse::default(), Vec::new());
    encode_response(&mut reply, CORRELATION_ID, API_VERSIONS_VERSION, &versions, &[])?;
    connection.socket.write_all(&reply).await?;

    let Some(first) = connection.receive().await? else { return Ok(()) };
    let mut message = first.clone();
    if decode_request_header(&mut message)?.request_api_key == ApiKey::Produce as i16 {
        let request: ProduceRequest = decode(message, VERSION)?;
        let topic = &request.topic_data[0];
        if let Some(files) = synced {
            return store_and_sync(connection, first, &*files.of_topic(&topic.name.0)?).await;
        }
        let path = directory.join(format!("{}-{}", topic.name.0, topic.partition_data[0].index));
        store(connection, first, File::options().append(true).create(true).open(path)?).await
    } else {
        let request: FetchRequest = decode(message, VERSION)?;
        let (topic, partition) = (&request.topics[0].topic, &request.topics[0].partitions[0]);
        let file = File::open(directory.join(format!("{}-{}", topic.0, partition.partition)))?;
        send(connection, file, partition.partition_max_bytes as usize).await
    }
}

fn produce_reply() -> Result<Vec<u8>> {
    let partitions = vec![PartitionProduceResponse::default()];
    let topic = TopicProduceResponse::default().with_partition_responses(partitions);
    let response = ProduceResponse::default().with_responses(vec![topic]);
    let mut reply = Vec::new();
    encode_response(&mut reply, CORRELATION_ID, VERSION, &response, &[])?;
    Ok(reply)
}

async fn store(mut connection: Connection, first: Bytes, mut file: File) -> Result<()> {
    let reply = produce_reply()?;
    let mut replies = Vec::new();
    let mut next = Some(first);
    while let Some(frame) = next {
        black_box(klamm_protocol::crc32c(&[&frame]));
        file.write_all(&frame)?;
        drop(frame);
        replies.extend_from_slice(&reply);
        next = connection.take_received()?;
        if next.is_none() {
            connection.socket.write_all(&replies).await?;
            replies.clear();
            next = connection.receive().await?;
        }
    }
    Ok(())
}

/// Goes on reading and writing while earlier produces wait for their sync.
async fn store_and_sync(mut connection: Connection, first: Bytes, file: &SyncedFile) -> Result<()> {
    let reply = produce_reply()?;
    let (waiter, mut synced) = unbounded_channel();
    let append = |frame: Bytes| {
        black_box(klamm_protocol::crc32c(&[&frame]));
        file.append(&frame, waiter.clone())
    };

    append(first)?;
    let mut due = Vec::new();
    loop {
        tokio::select! {
            // Replies first, since each lets the generator send again.
            biased;
            count = synced.recv_many(&mut due, usize::MAX) => {
                connection.socket.write_all(&reply.repeat(count)).await?;
                due.clear();
            }
            frame = connection.receive() => match frame? {
                Some(frame) => append(frame)?,
                None => return Ok(()),
            },
        }
    }
}

/// Answers each fetch with the next `size` bytes of `file`, starting again at its end.
async fn send(mut connection: Connection, file: File, size: usize) -> Result<()> {
    let partition = PartitionData::default().with_records(Some(records_placeholder()));
    let topic = FetchableTopicResponse::default().with_partitions(vec![partition]);
    let response = FetchResponse::default().with_responses(vec![topic]);
    let mut reply = Vec::new();
    let Hole(hole) = encode_response(&mut reply, CORRELATION_ID, VERSION, &response, &[size])?[0];

    let pieces = file.metadata()?.len() / size as u64;
    for piece in (0..pieces).cycle() {
        connection.socket.write_all(&reply[..hole]).await?;
        send_range(&connection.socket, &file, piece * size as u64, size).await?;
        connection.socket.write_all(&reply[hole..]).await?;
        if connection.receive().await?.is_none() {
            break;
        }
    }
    Ok(())
}

async fn send_range(socket: &TcpStream, file: &File, mut at: u64, mut size: usize) -> Result<()> {
    while size > 0 {
        let attempt = || Ok(rustix::fs::sendfile(socket, file, Some(&mut at), size)?);
        match socket.async_io(Interest::WRITABLE, attempt).await? {
            0 => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
            sent => size -= sent,
        }
    }
    Ok(())
}

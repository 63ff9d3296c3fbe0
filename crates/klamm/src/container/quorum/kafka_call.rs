//! One request of Kafka's protocol on the controller's port.

use bytes::Bytes;
use kafka_protocol::protocol::Request;
use klamm_peer::Stream;
use klamm_protocol::ErrorCode;
use klamm_protocol::frame::{decode, decode_request_header, encode_response};
use klamm_protocol::messages::api_versions_response::ApiVersion;
use klamm_protocol::messages::{
    ApiVersionsRequest, ApiVersionsResponse, DescribeClusterRequest, DescribeQuorumRequest,
    SaslAuthenticateRequest, SaslHandshakeRequest,
};
use tokio::io::AsyncWriteExt;

use super::message::read_frame;
use super::state::Failure;

const LATEST_API_VERSIONS: i16 = 4;

/// The keys that are served, and the latest version of each.
const SERVED: [(i16, i16); 5] = [
    (SaslHandshakeRequest::KEY, 1),
    (ApiVersionsRequest::KEY, LATEST_API_VERSIONS),
    (SaslAuthenticateRequest::KEY, 2),
    (DescribeQuorumRequest::KEY, 2),
    (DescribeClusterRequest::KEY, 1),
];

pub(super) struct KafkaCall {
    key: i16,
    pub(super) version: i16,
    correlation_id: i32,
    body: Bytes,
}

impl KafkaCall {
    pub(super) fn parse(mut frame: Bytes) -> Result<Self, Failure> {
        let header = decode_request_header(&mut frame)?;
        let (key, version) = (header.request_api_key, header.request_api_version);
        Ok(Self { key, version, correlation_id: header.correlation_id, body: frame })
    }

    /// The next request that is not ApiVersions, which is answered here.
    pub(super) async fn next(stream: &mut impl Stream) -> Result<Self, Failure> {
        loop {
            let call = Self::parse(read_frame(stream).await?)?;
            if !call.is::<ApiVersionsRequest>() {
                return Ok(call);
            }
            call.list_versions(stream).await?;
        }
    }

    pub(super) fn is<R: Request>(&self) -> bool {
        self.key == R::KEY
    }

    pub(super) fn request<R: Request>(&self) -> Result<R, Failure> {
        Ok(decode(self.body.clone(), self.version)?)
    }

    pub(super) async fn answer<R: Request>(
        &self,
        stream: &mut impl Stream,
        response: R::Response,
    ) -> Result<(), Failure> {
        let mut frame = Vec::new();
        encode_response(&mut frame, self.correlation_id, self.version, &response, &[])?;
        stream.write_all(&frame).await?;
        Ok(stream.flush().await?)
    }

    pub(super) async fn list_versions(mut self, stream: &mut impl Stream) -> Result<(), Failure> {
        let listed = SERVED
            .map(|(key, latest)| ApiVersion::default().with_api_key(key).with_max_version(latest));
        let mut response = ApiVersionsResponse::default().with_api_keys(listed.into());
        if self.version > LATEST_API_VERSIONS {
            self.version = 0;
            response.error_code = ErrorCode::UnsupportedVersion.code();
        }
        self.answer::<ApiVersionsRequest>(stream, response).await
    }
}

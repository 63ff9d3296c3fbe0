//! One request to one broker, in the newest version that both sides know.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use kafka_protocol::protocol::{Message, Request, StrBytes};
use klamm_peer::PeerError;
use klamm_protocol::frame::{decode_long_response, encode_request};
use klamm_protocol::messages::{ApiKey, ApiVersionsRequest, ListOffsetsRequest, kafka_versions};
use parking_lot::Mutex;

use crate::routes::Routes;
use crate::{Address, Error, Result, Transport};

/// The first that names the client's software. Kafka has it since 2.4.
const API_VERSIONS_VERSION: i16 = 3;

/// The versions that a broker serves, by API key.
pub type ApiVersions = BTreeMap<i16, RangeInclusive<i16>>;

#[derive(Clone, Debug)]
pub struct Options {
    pub bootstrap: Vec<Address>,
    pub client_id: String,
    /// How long a broker has for one answer, beyond any wait that the request allows it.
    pub request_timeout: Duration,
    /// How long an operation is tried again after failures that pass. Zero gives one attempt.
    pub patience: Duration,
    /// Whether topics are changed at the controller. Any Klamm broker can do that itself.
    pub seeks_controller: bool,
}

impl Options {
    /// With Kafka's `request.timeout.ms` and `default.api.timeout.ms`.
    pub fn new(bootstrap: Vec<Address>, client_id: &str) -> Self {
        Self {
            bootstrap,
            client_id: client_id.into(),
            request_timeout: Duration::from_secs(30),
            patience: Duration::from_secs(60),
            seeks_controller: true,
        }
    }
}

/// A cluster, as one principal sees it. Clones share their connections and what they have learnt.
#[derive(Clone)]
pub struct Client {
    transport: Arc<dyn Transport>,
    client_id: StrBytes,
    versions: Arc<DashMap<Address, Arc<ApiVersions>>>,
    pub(crate) routes: Arc<Mutex<Routes>>,
    pub(crate) request_timeout: Duration,
    pub(crate) patience: Duration,
    pub(crate) seeks_controller: bool,
}

impl Client {
    pub fn new(transport: Arc<dyn Transport>, options: Options) -> Self {
        Self {
            transport,
            client_id: options.client_id.into(),
            versions: Arc::default(),
            routes: Arc::new(Mutex::new(Routes::new(options.bootstrap))),
            request_timeout: options.request_timeout,
            patience: options.patience,
            seeks_controller: options.seeks_controller,
        }
    }

    #[must_use]
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    pub(crate) fn with_own_connections(&self) -> Self {
        let own = self.transport.with_own_connections();
        Self { transport: own.unwrap_or_else(|| Arc::clone(&self.transport)), ..self.clone() }
    }

    /// Asks once, unless the answer is known.
    pub async fn api_versions(&self, broker: &Address) -> Result<Arc<ApiVersions>> {
        if let Some(known) = self.versions.get(broker) {
            return Ok(Arc::clone(&known));
        }
        let request = api_versions_request();
        let reply = self.exchange(broker, &request, API_VERSIONS_VERSION, Duration::ZERO).await?;
        Error::check(reply.error_code)?;
        let ranges = reply.api_keys.iter().map(|it| (it.api_key, it.min_version..=it.max_version));
        let versions = Arc::new(ranges.collect());
        self.versions.insert(broker.clone(), Arc::clone(&versions));
        Ok(versions)
    }

    /// The versions of an API that this client sends, if it knows the API.
    fn spoken_versions(key: i16) -> Option<RangeInclusive<i16>> {
        let known = kafka_versions(key)?;
        let Ok(api) = ApiKey::try_from(key) else { return Some(known.min..=known.max) };
        // Topics go by name, and groups come in batches.
        Some(match api {
            ApiKey::Fetch => known.min..=12,
            // Later versions of these three belong to the transactions of KIP-890.
            ApiKey::Produce => known.min..=11,
            ApiKey::AddPartitionsToTxn | ApiKey::EndTxn => known.min..=3,
            ApiKey::Metadata | ApiKey::FindCoordinator | ApiKey::ListGroups => 4..=known.max,
            ApiKey::ListOffsets => known.min..=ListOffsetsRequest::VERSIONS.max,
            ApiKey::OffsetFetch => 8..=9,
            ApiKey::OffsetCommit => 7..=9,
            ApiKey::DeleteTopics => known.min..=5,
            ApiKey::ListConfigResources => 1..=known.max,
            ApiKey::ShareFetch | ApiKey::ShareAcknowledge => known.min..=2,
            ApiKey::DescribeShareGroupOffsets => known.min..=1,
            ApiKey::LeaveGroup => 3..=known.max,
            _ => known.min..=known.max,
        })
    }

    /// Fails unless the broker serves `version` or later, for a request that would mean something
    /// else in an older one.
    pub(crate) async fn require(&self, broker: &Address, api: ApiKey, version: i16) -> Result<()> {
        match self.api_versions(broker).await?.get(&(api as i16)) {
            Some(served) if *served.end() >= version => Ok(()),
            _ => Err(Error::Unsupported { address: broker.clone(), key: api as i16 }),
        }
    }

    /// Sends a request once.
    pub(crate) async fn send<R: Request>(
        &self,
        broker: &Address,
        request: &R,
    ) -> Result<R::Response> {
        self.send_and_wait(broker, request, Duration::ZERO).await
    }

    /// Sends a request that the broker may hold for `wait`.
    pub(crate) async fn send_and_wait<R: Request>(
        &self,
        broker: &Address,
        request: &R,
        wait: Duration,
    ) -> Result<R::Response> {
        let served = self.api_versions(broker).await?;
        let ranges = served.get(&R::KEY).zip(Self::spoken_versions(R::KEY));
        let version = ranges.and_then(|(theirs, ours)| {
            let newest = R::VERSIONS.max.min(*theirs.end()).min(*ours.end());
            (theirs.contains(&newest) && ours.contains(&newest)).then_some(newest)
        });
        let version =
            version.ok_or_else(|| Error::Unsupported { address: broker.clone(), key: R::KEY })?;
        self.exchange(broker, request, version, wait).await
    }

    pub(crate) async fn exchange<R: Request>(
        &self,
        broker: &Address,
        request: &R,
        version: i16,
        wait: Duration,
    ) -> Result<R::Response> {
        let mut frame = Vec::new();
        encode_request(&mut frame, 0, self.client_id.clone(), version, request)?;
        let limit = self.request_timeout.saturating_add(wait);
        let answered = tokio::time::timeout(limit, self.transport.exchange(broker, frame)).await;
        let frame = answered.unwrap_or(Err(PeerError::TimedOut)).map_err(|error| {
            // It may come back as another release.
            self.versions.remove(broker);
            Error::of_exchange(broker, error)
        })?;
        let (_, response) = decode_long_response::<R>(frame, version)
            .map_err(|error| Error::Malformed(format!("the reply of {broker}: {error}")))?;
        Ok(response)
    }

    /// What a request allows the broker, a little less than the client waits.
    pub(crate) fn timeout_ms(&self) -> i32 {
        millis(self.request_timeout.mul_f64(0.9))
    }
}

pub(crate) fn api_versions_request() -> ApiVersionsRequest {
    ApiVersionsRequest::default()
        .with_client_software_name("klamm".into())
        .with_client_software_version(env!("CARGO_PKG_VERSION").into())
}

pub(crate) fn millis(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}

pub(crate) fn wire<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.into()).into()
}

//! A Kafka client that acts for a visitor, through this broker's gateway.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use klamm_broker::{Gateway, Visitor};
use klamm_client::{Address, Client, Options, Transport};
use klamm_config::Endpoint;
use klamm_peer::PeerError;
use klamm_protocol::BrokerId;
use klamm_protocol::frame::SIZE_PREFIX;

/// How long a broker that is slow or gone is waited for.
#[derive(Clone, Copy)]
pub(crate) enum Wait {
    /// One attempt, for a list that would rather have gaps than be late.
    Barely,
    /// Long enough for a leader or a coordinator to move.
    Briefly,
    /// For a change or a scan.
    Patiently,
}

pub(crate) fn client(gateway: &Gateway, visitor: Visitor, wait: Wait) -> Client {
    let (request_timeout, patience) = match wait {
        Wait::Barely => (5, 0),
        Wait::Briefly => (5, 1),
        Wait::Patiently => (30, 5),
    };
    let here = own_address(gateway);
    let options = Options {
        request_timeout: Duration::from_secs(request_timeout),
        patience: Duration::from_secs(patience),
        seeks_controller: false,
        ..Options::new(vec![here.clone()], "klamm-console")
    };
    Client::new(Arc::new(GatewayTransport { gateway: gateway.clone(), visitor, here }), options)
}

/// Brokers are known by their inter-broker addresses, since only those are sure to differ.
pub(crate) fn own_address(gateway: &Gateway) -> Address {
    let config = gateway.config();
    let mut endpoints = config.advertised_listeners.iter();
    let own = endpoints.find(|it| it.listener == config.inter_broker_listener);
    address(own.expect("the inter-broker listener is advertised"))
}

pub(crate) fn address(endpoint: &Endpoint) -> Address {
    Address { host: endpoint.host.clone(), port: endpoint.port }
}

struct GatewayTransport {
    gateway: Gateway,
    visitor: Visitor,
    here: Address,
}

impl GatewayTransport {
    fn broker_at(&self, wanted: &Address) -> Option<BrokerId> {
        if *wanted == self.here {
            return Some(self.gateway.id());
        }
        let (image, config) = (self.gateway.image(), self.gateway.config());
        let mut brokers = image.brokers();
        let is_there = |endpoint: &Endpoint| address(endpoint) == *wanted;
        Some(
            brokers.find(|it| it.endpoint(&config.inter_broker_listener).is_some_and(is_there))?.id,
        )
    }
}

#[async_trait]
impl Transport for GatewayTransport {
    async fn exchange(&self, broker: &Address, request: Vec<u8>) -> Result<Bytes, PeerError> {
        let broker = self.broker_at(broker).ok_or(PeerError::NotRegistered)?;
        let frame = Bytes::from(request).slice(SIZE_PREFIX..);
        Ok(self.gateway.send(&self.visitor, broker, frame).await?)
    }
}

//! Which software uses each broker. Only Klamm's console can ask.

use std::time::Duration;

use klamm_protocol::BrokerId;
use klamm_protocol::messages::DescribeClientsRequest;
use klamm_protocol::messages::describe_clients::VersionUse;

use crate::{Client, Each, Error, Result};

impl Client {
    /// What each live broker has counted since it started.
    pub async fn version_uses(&self) -> Result<Each<BrokerId, Vec<VersionUse>>> {
        let describe = |broker| async move {
            let request = DescribeClientsRequest::default();
            let reply = self.exchange(&broker, &request, 0, Duration::ZERO).await?;
            Error::check(reply.error_code)?;
            Ok(reply.uses)
        };
        self.ask_every_broker(describe).await
    }
}

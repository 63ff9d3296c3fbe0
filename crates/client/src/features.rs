//! The levels of a cluster's features.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use klamm_protocol::BrokerId;
use klamm_protocol::messages::UpdateFeaturesRequest;
use klamm_protocol::messages::update_features_request::FeatureUpdateKey;

use crate::client::{api_versions_request, wire};
use crate::{Client, Each, Error, Result};

pub struct Features {
    /// What the broker that answered could run.
    pub supported: BTreeMap<String, RangeInclusive<i16>>,
    /// What the cluster runs. A feature that is off is left out.
    pub levels: BTreeMap<String, i16>,
    pub epoch: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LevelChange {
    Upgrade = 1,
    SafeDowngrade = 2,
    /// It may lose metadata.
    UnsafeDowngrade = 3,
}

pub struct FeatureUpdate {
    pub levels: BTreeMap<String, i16>,
    pub change: LevelChange,
    pub is_dry_run: bool,
}

impl Client {
    /// As this broker has them, or else any.
    pub async fn features(&self, broker: Option<BrokerId>) -> Result<Features> {
        let request = api_versions_request();
        let reply = self.retry(|| self.send_home(broker, &request)).await?;
        Error::check(reply.error_code)?;
        let supported = reply.supported_features.iter();
        let levels = reply.finalized_features.iter();
        Ok(Features {
            supported: supported
                .map(|it| (it.name.to_string(), it.min_version..=it.max_version))
                .collect(),
            levels: levels.map(|it| (it.name.to_string(), it.max_version_level)).collect(),
            epoch: Some(reply.finalized_features_epoch).filter(|epoch| *epoch >= 0),
        })
    }

    pub async fn update_features(&self, update: &FeatureUpdate) -> Each<String, ()> {
        let updates = update.levels.iter().map(|(name, &level)| {
            FeatureUpdateKey::default()
                .with_feature(wire(name))
                .with_max_version_level(level)
                .with_upgrade_type(update.change as i8)
        });
        let request = UpdateFeaturesRequest::default()
            .with_timeout_ms(self.timeout_ms())
            .with_validate_only(update.is_dry_run)
            .with_feature_updates(updates.collect());
        let attempt = || async {
            let reply = self.send_to_controller(&request).await?;
            Error::check_with(reply.error_code, &reply.error_message).map(|()| reply.results)
        };
        let results = self.retry(attempt).await;
        // From version 2, features have no results of their own.
        let result = |name: &str| {
            let own =
                results.as_ref().map_err(Error::clone)?.iter().find(|it| *it.feature == *name);
            own.map_or(Ok(()), |it| Error::check_with(it.error_code, &it.error_message))
        };
        update.levels.keys().map(|name| (name.clone(), result(name))).collect()
    }
}

//! Changes the settings that are stored for brokers. A change is tried out before it is stored, so
//! that none is stored which this broker could not start with.

use std::sync::Arc;
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_config::{Alteration, BrokerConfig, BrokerScope, Endpoint, Properties};
use klamm_controller::Mode;
use klamm_metadata::{ClusterImage, ConfigResource};
use klamm_protocol::ApiError;
use klamm_security::{BrokerSecurity, PasswordEncoder};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;

use crate::network::{check_bindable, check_new_host_names};
use crate::services::Services;

/// How long the answer to a stored change waits for it to take effect.
const EFFECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Reconfiguration {
    /// Held during a change, so that each is tried on top of the one before.
    changing: Mutex<()>,
    /// The latest image whose settings the listeners have taken.
    applied: watch::Receiver<Arc<ClusterImage>>,
    /// What the listeners want this broker's registration to hold.
    advertised: watch::Receiver<Vec<Endpoint>>,
}

impl Reconfiguration {
    pub(crate) fn new(
        applied: watch::Receiver<Arc<ClusterImage>>,
        advertised: watch::Receiver<Vec<Endpoint>>,
    ) -> Self {
        Self { changing: Mutex::default(), applied, advertised }
    }
}

pub(crate) async fn alter(
    services: &Services,
    scope: BrokerScope,
    alteration: Alteration,
    mode: Mode,
) -> Result<(), ApiError> {
    let _changing = services.reconfiguration.changing.lock().await;
    let id = (scope == BrokerScope::ThisBroker).then_some(services.id);
    let image = services.admin.current_image().await?;
    let (config, stored) = (Arc::new(services.config_in(&image)), image.broker_config(id));
    // Checked first as it was sent, which also bounds how much there is to encrypt.
    alteration.apply_to_broker(stored, scope, &config)?;
    let alteration = encrypt(alteration, config.clone()).await?;
    let altered = alteration.apply_to_broker(stored, scope, &config)?;
    check_new_host_names(stored, &altered).await?;
    let next = config.with_stored(scope, &altered);
    // A key store that is set to its present path may be a new file.
    if !next.listens_as(&config) || (id.is_some() && alteration.concerns_listeners()) {
        try_listeners(config, next).await?;
    }
    let edit = |stored: &Properties| {
        alteration.apply_to_broker(stored, scope, &services.config_in(&services.cluster.image()))
    };
    services.admin.alter_config(ConfigResource::Broker(id), mode, edit).await?;
    if mode == Mode::Apply && id.is_some() {
        let _ = timeout(EFFECT_TIMEOUT, take_effect(services)).await;
    }
    Ok(())
}

async fn encrypt(
    alteration: Alteration,
    config: Arc<BrokerConfig>,
) -> Result<Alteration, ApiError> {
    blocking(move || alteration.encrypted(|text| PasswordEncoder::new(&config).encrypt(text))).await
}

async fn try_listeners(config: Arc<BrokerConfig>, next: BrokerConfig) -> Result<(), ApiError> {
    let bindable = check_bindable(&config, &next).await;
    bindable.map_err(|error| ApiError::invalid_request(error.to_string()))?;
    let secure = blocking(move || BrokerSecurity::check_change(&config, &next)).await;
    secure.map_err(|error| ApiError::invalid_request(error.to_string()))
}

/// Waits until the listeners, and what the cluster knows of this broker, match what is stored.
async fn take_effect(services: &Services) {
    let (id, image) = (services.id, services.cluster.image());
    let mut applied = services.reconfiguration.applied.clone();
    let _ =
        applied.wait_for(|it| it.broker_config(Some(id)) == image.broker_config(Some(id))).await;
    let advertised = services.reconfiguration.advertised.borrow().clone();
    let is_cordoned = services.config_in(&image).is_fully_cordoned();
    let is_known = |image: &ClusterImage| {
        image.broker(id).is_some_and(|own| {
            own.cordoned == is_cordoned
                && own.endpoints.len() == advertised.len()
                && own.endpoints.iter().all(|endpoint| advertised.contains(endpoint))
        })
    };
    services.cluster.wait_for(is_known).await;
}

/// Encrypts with `password.encoder.secret` what only `password.encoder.old.secret` opens.
pub(crate) async fn renew_passwords(services: &Services) {
    let (config, id) = (services.config(), Some(services.id));
    if config.password_encoder_old_secret.is_none() {
        return;
    }
    let stored = services.cluster.image().broker_config(id).clone();
    let renew = async {
        let renewed = blocking(move || PasswordEncoder::new(&config).encrypted_anew(&stored));
        let renewed = renewed.await.map_err(ApiError::invalid_request)?;
        let edit =
            |stored: &Properties| Ok(stored.clone().into_iter().chain(renewed.clone()).collect());
        services.admin.alter_config(ConfigResource::Broker(id), Mode::Apply, edit).await
    };
    match renew.await {
        Ok(()) => tracing::info!("No stored password needs password.encoder.old.secret: remove it"),
        Err(error) => tracing::error!(
            "Keep password.encoder.old.secret, as the stored passwords still need it: {error}"
        ),
    }
}

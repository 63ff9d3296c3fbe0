//! The mechanisms that a listener offers.

use std::sync::Arc;
use std::time::Duration;

use klamm_config::{AuthConfig, ConfigError, ListenerName};
use klamm_protocol::Timestamp;

use super::mechanism::{SERVER_HANDLER_KEY, SERVER_SECTION, handler};
use super::scram::Hash;
use super::{Login, Mechanism, Proof, oauth, plain};

const ENABLED_KEY: &str = "sasl.enabled.mechanisms";

pub struct SaslServer {
    pub(super) offers: Arc<[Arc<Offer>]>,
    /// The largest frame before a client has logged in.
    pub max_frame: usize,
    /// How long to hold back the answer to a failed login.
    pub failure_delay: Duration,
}

pub(super) struct Offer {
    pub(super) mechanism: Mechanism,
    pub(super) check: Check,
    longest_session: Option<Duration>,
}

/// What a mechanism checks a client against.
pub(super) enum Check {
    Plain(plain::Users),
    Scram(Hash),
    OAuth(Box<oauth::Validator>),
}

impl SaslServer {
    pub(crate) fn load(config: &AuthConfig, listener: &ListenerName) -> Result<Self, ConfigError> {
        if config.sasl_enabled_mechanisms.is_empty() {
            return Err(config.refuse(ENABLED_KEY, "A SASL listener needs a mechanism"));
        }
        let offers = config.sasl_enabled_mechanisms.iter().map(|name| {
            let mechanism = Mechanism::configured(config, ENABLED_KEY, name)?;
            Offer::load(&config.of_mechanism(mechanism.name())?, listener, mechanism).map(Arc::new)
        });
        Ok(Self {
            offers: offers.collect::<Result<_, _>>()?,
            max_frame: config.sasl_server_max_receive_size,
            failure_delay: config.connection_failed_authentication_delay,
        })
    }

    /// The state of a new connection.
    pub fn login(&self) -> Login {
        Login::new(Arc::clone(&self.offers))
    }

    pub fn mechanisms(&self) -> impl Iterator<Item = &'static str> {
        self.offers.iter().map(|offer| offer.mechanism.name())
    }
}

impl Offer {
    /// How long a login holds, if not for ever.
    pub(super) fn lifetime(&self, proof: &Proof, now: Timestamp) -> Option<Duration> {
        let left = proof.expires.map(|expiry| expiry.since(now));
        left.into_iter().chain(self.longest_session).min()
    }

    fn load(
        config: &AuthConfig,
        listener: &ListenerName,
        mechanism: Mechanism,
    ) -> Result<Self, ConfigError> {
        let modules = mechanism.modules(config, listener)?;
        let class = config.sasl_server_callback_handler_class.as_deref();
        let check = match mechanism {
            Mechanism::Plain => {
                handler(config, SERVER_HANDLER_KEY, class, &["PlainServerCallbackHandler"])?;
                if modules.is_empty() {
                    return Err(mechanism.lacks(config, SERVER_SECTION, "a login module"));
                }
                Check::Plain(plain::Users::of(&modules))
            }
            Mechanism::Scram(hash) => {
                handler(config, SERVER_HANDLER_KEY, class, &["ScramServerCallbackHandler"])?;
                Check::Scram(hash)
            }
            Mechanism::OAuthBearer => {
                Check::OAuth(Box::new(oauth::Validator::load(config, listener, &modules)?))
            }
        };
        let longest_session = Some(config.connections_max_reauth).filter(|max| !max.is_zero());
        Ok(Self { mechanism, check, longest_session })
    }
}

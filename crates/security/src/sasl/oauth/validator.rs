//! Decides whom a token stands for.

use std::time::Duration;

use klamm_config::{AuthConfig, ConfigError};
use klamm_protocol::Timestamp;
use serde_json::Value;

use super::keys::Keys;
use super::{Jwt, count, read_greeting};
use crate::jaas::Module;
use crate::sasl::{Proof, Rejection};

pub(in crate::sasl) struct Validator {
    demand: Demand,
    user_claim: String,
    clock_skew: Duration,
}

enum Demand {
    Signed {
        keys: Box<Keys>,
        issuer: Option<String>,
        audiences: Vec<String>,
    },
    /// Kafka's default, meant for development.
    Unsecured {
        scope_claim: String,
        scopes: Vec<String>,
    },
}

impl Validator {
    pub(in crate::sasl) fn signed(
        config: &AuthConfig,
        module: Option<&Module>,
    ) -> Result<Self, ConfigError> {
        let demand = Demand::Signed {
            keys: Box::new(Keys::load(config, module)?),
            issuer: config.sasl_oauthbearer_expected_issuer.clone(),
            audiences: config.sasl_oauthbearer_expected_audience.clone(),
        };
        let user_claim = config.sasl_oauthbearer_sub_claim_name.clone();
        Ok(Self { demand, user_claim, clock_skew: config.sasl_oauthbearer_clock_skew })
    }

    pub(in crate::sasl) fn unsecured(
        config: &AuthConfig,
        module: &Module,
    ) -> Result<Self, ConfigError> {
        let option = |name, default| module.option(name).unwrap_or(default).trim().to_owned();
        let scopes = option("unsecuredValidatorRequiredScope", "");
        let skew = count(config, module, "unsecuredValidatorAllowableClockSkewMs")?;
        Ok(Self {
            demand: Demand::Unsecured {
                scope_claim: option("unsecuredValidatorScopeClaimName", "scope"),
                scopes: scopes.split_whitespace().map(String::from).collect(),
            },
            user_claim: option("unsecuredValidatorPrincipalClaimName", "sub"),
            clock_skew: Duration::from_millis(skew.unwrap_or(0)),
        })
    }

    /// `None` if the message is well formed and its token is not to be believed.
    pub(in crate::sasl) fn check(
        &self,
        message: &str,
        now: Timestamp,
    ) -> Result<Option<Proof>, Rejection> {
        let (authorization_id, token) =
            read_greeting(message).ok_or(Rejection::InvalidCredentials)?;
        let jwt = Jwt::parse(token).ok_or("it is not a JWT");
        match jwt.and_then(|jwt| self.believe(&jwt, now)) {
            Ok(proof) => Rejection::unless_own(authorization_id, &proof.user).map(|()| Some(proof)),
            Err(reason) => {
                tracing::info!("Refused an OAUTHBEARER token: {reason}");
                Ok(None)
            }
        }
    }

    fn believe(&self, jwt: &Jwt<'_>, now: Timestamp) -> Result<Proof, &'static str> {
        self.demand.check(jwt)?;
        let expires = time(jwt, "exp")?.ok_or("it has no expiry")?;
        require(now - self.clock_skew < expires, "it has expired")?;
        let starts = time(jwt, "iat")?.max(time(jwt, "nbf")?);
        require(starts <= Some(now + self.clock_skew), "it is not valid yet")?;
        let user = jwt.claims.get(&self.user_claim).and_then(Value::as_str).map(str::trim);
        let user = user.filter(|user| !user.is_empty()).ok_or("it names no user")?;
        Ok(Proof { user: user.into(), expires: Some(expires) })
    }
}

impl Demand {
    fn check(&self, jwt: &Jwt<'_>) -> Result<(), &'static str> {
        require(!jwt.header.contains_key("crit"), "it has critical extensions")?;
        match self {
            Self::Signed { keys, issuer, audiences } => {
                require(keys.vouch_for(jwt), "no known key has signed it")?;
                let named = jwt.claims.get("iss").and_then(Value::as_str);
                require(issuer.is_none() || issuer.as_deref() == named, "its issuer is another")?;
                let named = texts(jwt, "aud");
                let is_ours = audiences.iter().any(|ours| named.contains(&ours.as_str()));
                require(
                    is_ours || (audiences.is_empty() && !jwt.claims.contains_key("aud")),
                    "it is not for sasl.oauthbearer.expected.audience",
                )
            }
            Self::Unsecured { scope_claim, scopes } => {
                let is_unsigned = jwt.header("alg") == Some("none") && jwt.signature.is_empty();
                require(is_unsigned, "it is signed, and this listener has no keys")?;
                let held = texts(jwt, scope_claim);
                require(scopes.iter().all(|it| held.contains(&it.as_str())), "it lacks a scope")
            }
        }
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// A claim in seconds, which may have a fraction.
fn time(jwt: &Jwt<'_>, name: &str) -> Result<Option<Timestamp>, &'static str> {
    let seconds = jwt.claims.get(name).map(|it| it.as_f64().ok_or("a time in it is no number"));
    Ok(seconds.transpose()?.map(|seconds| Timestamp((seconds * 1000.0).round() as i64)))
}

/// A claim that is one string or a list of them.
fn texts<'a>(jwt: &'a Jwt<'_>, name: &str) -> Vec<&'a str> {
    match jwt.claims.get(name) {
        Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
        other => other.and_then(Value::as_str).into_iter().collect(),
    }
}

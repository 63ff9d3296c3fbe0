//! Where a broker gets the token that it shows to the others.

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_config::{AuthConfig, ConfigError, Secret};
use klamm_protocol::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::endpoint::Endpoint;
use super::{BASE64_URL, Claims, count};
use crate::jaas::Module;

const URL_KEY: &str = "sasl.oauthbearer.token.endpoint.url";

pub(in crate::sasl) struct TokenSource(Source);

enum Source {
    Unsecured {
        claims: Claims,
        lifetime_seconds: u64,
    },
    /// A file that holds the token, or an issuer that grants one for the client's credentials.
    Endpoint {
        endpoint: Endpoint,
        authorization: Secret,
        scope: Option<String>,
    },
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
}

impl TokenSource {
    /// Here and below, `lacks` makes the refusal of a module that is missing an option.
    pub(in crate::sasl) fn unsecured(
        config: &AuthConfig,
        module: &Module,
        lacks: impl Fn(&str) -> ConfigError,
    ) -> Result<Self, ConfigError> {
        let mut claims: Claims =
            module.options.iter().filter_map(|(name, text)| claim(name, text)).collect();
        if claims.is_empty() {
            return Err(lacks("unsecuredLoginStringClaim_sub"));
        }
        // The other brokers expect what this one does.
        if let Some(issuer) = &config.sasl_oauthbearer_expected_issuer {
            claims.entry("iss").or_insert(issuer.as_str().into());
        }
        if let Some(audience) = config.sasl_oauthbearer_expected_audience.first() {
            claims.entry("aud").or_insert(audience.as_str().into());
        }
        let lifetime_seconds =
            count(config, module, "unsecuredLoginLifetimeSeconds")?.unwrap_or(3600);
        Ok(Self(Source::Unsecured { claims, lifetime_seconds }))
    }

    pub(in crate::sasl) fn endpoint(
        config: &AuthConfig,
        module: &Module,
        lacks: impl Fn(&str) -> ConfigError,
    ) -> Result<Self, ConfigError> {
        let url = config.sasl_oauthbearer_token_endpoint_url.as_deref();
        let endpoint = Endpoint::new(config, URL_KEY, url, Some(module))?;
        let account = module.option("clientId").zip(module.option("clientSecret"));
        if account.is_none() && endpoint.path().is_none() {
            return Err(lacks("a clientId and a clientSecret"));
        }
        let (id, secret) = account.unwrap_or_default();
        let authorization = format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}")));
        let scope = module.option("scope").map(String::from);
        Ok(Self(Source::Endpoint { endpoint, authorization: Secret::new(authorization), scope }))
    }

    pub(in crate::sasl) fn is_unsecured(&self) -> bool {
        matches!(self.0, Source::Unsecured { .. })
    }

    /// Blocks.
    pub(in crate::sasl) fn token(&self, now: Timestamp) -> Result<String, String> {
        let token = match &self.0 {
            Source::Unsecured { claims, lifetime_seconds } => {
                let (mut claims, seconds) = (claims.clone(), now.0 / 1000);
                claims.insert("iat".into(), seconds.into());
                claims.insert(
                    "exp".into(),
                    seconds.saturating_add_unsigned(*lifetime_seconds).into(),
                );
                let claims = BASE64_URL.encode(Value::Object(claims).to_string());
                Ok(format!("{}.{claims}.", BASE64_URL.encode(r#"{"alg":"none"}"#)))
            }
            Source::Endpoint { endpoint: Endpoint::Web { url, agent }, authorization, scope } => {
                let scope = scope.as_deref().map(|scope| ("scope", scope));
                let form = [("grant_type", "client_credentials")].into_iter().chain(scope);
                let request = agent.post(url).header("Authorization", authorization.expose());
                let text =
                    request.send_form(form).and_then(|mut it| it.body_mut().read_to_string());
                text.map_err(|error| error.to_string()).and_then(|text| {
                    let grant = serde_json::from_str::<Grant>(&text);
                    grant.map(|it| it.access_token).map_err(|_| "it gave no access_token".into())
                })
            }
            Source::Endpoint { endpoint: file, .. } => file.get().map(|text| text.trim().into()),
        };
        token.map_err(|reason| format!("cannot get a token from {URL_KEY}: {reason}"))
    }
}

/// The claim that an `unsecuredLogin...Claim_NAME` option makes. A list starts with its separator.
fn claim(option: &str, text: &str) -> Option<(String, Value)> {
    let (kind, name) = option.strip_prefix("unsecuredLogin")?.split_once("Claim_")?;
    let value = match kind {
        "String" => text.into(),
        "Number" => text.parse::<f64>().ok()?.into(),
        "List" => text.split(text.chars().next()?).skip(1).collect(),
        _ => return None,
    };
    Some((name.into(), value))
}

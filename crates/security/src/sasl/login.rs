//! One connection's way through SASL: a handshake, an exchange of tokens, a session, and again.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use klamm_config::Properties;
use klamm_protocol::{ApiError, ErrorCode, Timestamp};
use tokio::time::Instant;

use super::server::{Check, Offer};
use super::{Mechanism, Proof, Rejection, oauth, scram};
use crate::Principal;

/// What to do with a connection's next frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Serve,
    /// It is no request, but a token for [`Login::step`], as after SaslHandshake v0.
    BareToken,
    /// Close the connection, for this reason.
    Refuse(&'static str),
}

/// The answer to a token.
#[derive(Debug, Default)]
pub struct Step {
    pub challenge: Vec<u8>,
    /// Set once the client has logged in.
    pub principal: Option<Principal>,
    /// How soon it must do so again.
    pub lifetime: Option<Duration>,
}

/// After an error from any method, the connection is told the error and closed.
pub struct Login {
    offers: Arc<[Arc<Offer>]>,
    phase: Phase,
    /// The last login that succeeded. A later one may change neither mechanism nor user.
    session: Option<Session>,
}

enum Phase {
    Greeting,
    Exchanging { offer: Arc<Offer>, is_bare: bool, stage: Stage },
    LoggedIn,
    Failed,
}

/// Which token an exchange waits for.
enum Stage {
    First,
    ScramProof(Box<scram::Challenged>),
    /// OAUTHBEARER sends its error as a challenge, and fails once that is acknowledged.
    Acknowledgement,
}

struct Session {
    mechanism: Mechanism,
    principal: Principal,
    ends: Option<Instant>,
}

enum Progress {
    Awaiting(Stage),
    Proved(Proof),
}

impl Login {
    pub(super) fn new(offers: Arc<[Arc<Offer>]>) -> Self {
        Self { offers, phase: Phase::Greeting, session: None }
    }

    /// `api` is what the frame asks for, if it is a request.
    pub fn admit(&self, api: Option<ApiKey>) -> Admission {
        let has_ended = |session: &Session| session.ends.is_some_and(|end| end <= Instant::now());
        match (&self.phase, api) {
            (Phase::Exchanging { is_bare: true, .. }, _) => Admission::BareToken,
            (Phase::Greeting, Some(ApiKey::ApiVersions | ApiKey::SaslHandshake))
            | (Phase::Exchanging { .. }, Some(ApiKey::SaslHandshake | ApiKey::SaslAuthenticate))
            | (Phase::LoggedIn, Some(ApiKey::SaslHandshake)) => Admission::Serve,
            (Phase::LoggedIn, _) if self.session.as_ref().is_some_and(has_ended) => {
                Admission::Refuse("its SASL session has expired")
            }
            (Phase::LoggedIn, _) => Admission::Serve,
            _ => Admission::Refuse("it sent a request before logging in with SASL"),
        }
    }

    /// Whether the client is logged in, and in no exchange.
    pub fn is_complete(&self) -> bool {
        matches!(self.phase, Phase::LoggedIn)
    }

    /// Whether a handshake is out of place and harmless, as it is when the session never ends.
    pub fn is_final(&self) -> bool {
        self.is_complete() && self.session.as_ref().is_some_and(|session| session.ends.is_none())
    }

    pub fn handshake(&mut self, mechanism: &str, version: i16) -> Result<(), ErrorCode> {
        if !matches!(
            mem::replace(&mut self.phase, Phase::Failed),
            Phase::Greeting | Phase::LoggedIn
        ) {
            return Err(ErrorCode::IllegalSaslState);
        }
        let offer = self.offers.iter().find(|offer| offer.mechanism.name() == mechanism);
        let offer = Arc::clone(offer.ok_or(ErrorCode::UnsupportedSaslMechanism)?);
        self.phase = Phase::Exchanging { offer, is_bare: version == 0, stage: Stage::First };
        Ok(())
    }

    /// Takes the client's next token. It blocks, to check a signature or fetch its key.
    /// `stored` gives what the cluster keeps for a user.
    pub fn step<'a>(
        &mut self,
        token: &[u8],
        stored: impl FnOnce(&str) -> &'a Properties,
        now: Timestamp,
    ) -> Result<Step, ApiError> {
        let Phase::Exchanging { offer, is_bare, stage } =
            mem::replace(&mut self.phase, Phase::Failed)
        else {
            return Err(ApiError::new(
                ErrorCode::IllegalSaslState,
                "No SASL exchange is under way",
            ));
        };
        let token = str::from_utf8(token).map_err(|_| Rejection::InvalidCredentials);
        let step = token.and_then(|token| advance(&offer.check, stage, token, stored, now));
        let step = step.and_then(|(challenge, progress)| match progress {
            Progress::Proved(proof) => {
                Ok(Step { challenge: challenge.into(), ..self.begin_session(&offer, proof, now)? })
            }
            Progress::Awaiting(stage) => {
                self.phase = Phase::Exchanging { offer: Arc::clone(&offer), is_bare, stage };
                Ok(Step { challenge: challenge.into(), ..Step::default() })
            }
        });
        step.map_err(|rejection| self.explain(rejection, offer.mechanism))
    }

    fn begin_session(
        &mut self,
        offer: &Offer,
        proof: Proof,
        now: Timestamp,
    ) -> Result<Step, Rejection> {
        let (mechanism, principal) = (offer.mechanism, Principal::user(&proof.user));
        if let Some(last) = &self.session
            && (last.mechanism, &last.principal) != (mechanism, &principal)
        {
            let reason = "Cannot change principals or mechanisms during re-authentication";
            return Err(Rejection::Explained(reason.into()));
        }
        let lifetime = offer.lifetime(&proof, now);
        let ends = lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime));
        self.session = Some(Session { mechanism, principal: principal.clone(), ends });
        self.phase = Phase::LoggedIn;
        Ok(Step { challenge: Vec::new(), principal: Some(principal), lifetime })
    }

    /// Worded as Kafka words it.
    fn explain(&self, rejection: Rejection, mechanism: Mechanism) -> ApiError {
        let again = if self.session.is_some() { "re-" } else { "" };
        let message = match rejection {
            Rejection::Explained(message) => message,
            Rejection::InvalidCredentials => format!(
                "Authentication failed during {again}authentication due to invalid credentials \
                 with SASL mechanism {mechanism}"
            ),
        };
        ApiError::new(ErrorCode::SaslAuthenticationFailed, message)
    }
}

fn advance<'a>(
    check: &Check,
    stage: Stage,
    token: &str,
    stored: impl FnOnce(&str) -> &'a Properties,
    now: Timestamp,
) -> Result<(String, Progress), Rejection> {
    Ok(match (stage, check) {
        (Stage::First, Check::Plain(users)) => {
            (String::new(), Progress::Proved(users.check(token)?))
        }
        (Stage::First, Check::Scram(hash)) => {
            let (challenge, state) = scram::challenge(*hash, token, stored)?;
            (challenge, Progress::Awaiting(Stage::ScramProof(Box::new(state))))
        }
        (Stage::ScramProof(state), _) => {
            let (signature, proof) = state.verify(token)?;
            (signature, Progress::Proved(proof))
        }
        (Stage::First, Check::OAuth(validator)) => match validator.check(token, now)? {
            Some(proof) => (String::new(), Progress::Proved(proof)),
            None => (oauth::INVALID_TOKEN.into(), Progress::Awaiting(Stage::Acknowledgement)),
        },
        (Stage::Acknowledgement, _) => {
            return Err(Rejection::Explained(oauth::INVALID_TOKEN.into()));
        }
    })
}

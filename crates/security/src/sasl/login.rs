//! One connection's way through SASL: a handshake, an exchange of tokens, a session, and again.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::Properties;
use klamm_protocol::messages::ApiKey;
use klamm_protocol::{ApiError, ErrorCode, Timestamp};
use tokio::time::Instant;

use super::enabled::{EnabledMechanism, Verifier};
use super::{AuthenticatedUser, Mechanism, Rejection, oauth, scram};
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
    /// How soon the client must log in again.
    pub lifetime: Option<Duration>,
}

/// After an error from any method, the connection is told the error and closed.
pub struct Login {
    enabled: Arc<[Arc<EnabledMechanism>]>,
    phase: LoginPhase,
    /// The last login that succeeded. A later one may change neither mechanism nor user.
    session: Option<Session>,
}

enum LoginPhase {
    Greeting,
    Exchanging { enabled: Arc<EnabledMechanism>, is_bare: bool, awaited: AwaitedToken },
    LoggedIn,
    Failed,
}

/// Which token an exchange waits for.
enum AwaitedToken {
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

enum TokenOutcome {
    Awaiting(AwaitedToken),
    Proved(AuthenticatedUser),
}

impl Login {
    pub(super) fn new(enabled: Arc<[Arc<EnabledMechanism>]>) -> Self {
        Self { enabled, phase: LoginPhase::Greeting, session: None }
    }

    /// `api` is what the frame asks for, if it is a request.
    pub fn admit(&self, api: Option<ApiKey>) -> Admission {
        let has_ended = |session: &Session| session.ends.is_some_and(|end| end <= Instant::now());
        match (&self.phase, api) {
            (LoginPhase::Exchanging { is_bare: true, .. }, _) => Admission::BareToken,
            (LoginPhase::Greeting, Some(ApiKey::ApiVersions | ApiKey::SaslHandshake))
            | (
                LoginPhase::Exchanging { .. },
                Some(ApiKey::SaslHandshake | ApiKey::SaslAuthenticate),
            )
            | (LoginPhase::LoggedIn, Some(ApiKey::SaslHandshake)) => Admission::Serve,
            (LoginPhase::LoggedIn, _) if self.session.as_ref().is_some_and(has_ended) => {
                Admission::Refuse("its SASL session has expired")
            }
            (LoginPhase::LoggedIn, _) => Admission::Serve,
            _ => Admission::Refuse("it sent a request before logging in with SASL"),
        }
    }

    /// Whether the client is logged in, and in no exchange.
    pub fn is_complete(&self) -> bool {
        matches!(self.phase, LoginPhase::LoggedIn)
    }

    /// Whether a handshake is out of place and harmless, as it is when the session never ends.
    pub fn is_final(&self) -> bool {
        self.is_complete() && self.session.as_ref().is_some_and(|session| session.ends.is_none())
    }

    pub fn handshake(&mut self, mechanism: &str, version: i16) -> Result<(), ErrorCode> {
        if !matches!(
            mem::replace(&mut self.phase, LoginPhase::Failed),
            LoginPhase::Greeting | LoginPhase::LoggedIn
        ) {
            return Err(ErrorCode::IllegalSaslState);
        }
        let enabled = self.enabled.iter().find(|enabled| enabled.mechanism.name() == mechanism);
        let enabled = Arc::clone(enabled.ok_or(ErrorCode::UnsupportedSaslMechanism)?);
        self.phase =
            LoginPhase::Exchanging { enabled, is_bare: version == 0, awaited: AwaitedToken::First };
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
        let LoginPhase::Exchanging { enabled, is_bare, awaited } =
            mem::replace(&mut self.phase, LoginPhase::Failed)
        else {
            return Err(ApiError::new(
                ErrorCode::IllegalSaslState,
                "No SASL exchange is under way",
            ));
        };
        let token = str::from_utf8(token).map_err(|_| Rejection::InvalidCredentials);
        let step = token.and_then(|token| advance(&enabled.verifier, awaited, token, stored, now));
        let step = step.and_then(|(challenge, progress)| match progress {
            TokenOutcome::Proved(proof) => Ok(Step {
                challenge: challenge.into(),
                ..self.begin_session(&enabled, proof, now)?
            }),
            TokenOutcome::Awaiting(awaited) => {
                self.phase =
                    LoginPhase::Exchanging { enabled: Arc::clone(&enabled), is_bare, awaited };
                Ok(Step { challenge: challenge.into(), ..Step::default() })
            }
        });
        step.map_err(|rejection| self.explain(rejection, enabled.mechanism))
    }

    fn begin_session(
        &mut self,
        enabled: &EnabledMechanism,
        proof: AuthenticatedUser,
        now: Timestamp,
    ) -> Result<Step, Rejection> {
        let (mechanism, principal) = (enabled.mechanism, Principal::user(&proof.user));
        if let Some(last) = &self.session
            && (last.mechanism, &last.principal) != (mechanism, &principal)
        {
            let reason = "Cannot change principals or mechanisms during re-authentication";
            return Err(Rejection::Explained(reason.into()));
        }
        let lifetime = enabled.lifetime(&proof, now);
        let ends = lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime));
        self.session = Some(Session { mechanism, principal: principal.clone(), ends });
        self.phase = LoginPhase::LoggedIn;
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
    verifier: &Verifier,
    awaited: AwaitedToken,
    token: &str,
    stored: impl FnOnce(&str) -> &'a Properties,
    now: Timestamp,
) -> Result<(String, TokenOutcome), Rejection> {
    Ok(match (awaited, verifier) {
        (AwaitedToken::First, Verifier::Plain(users)) => {
            (String::new(), TokenOutcome::Proved(users.check(token)?))
        }
        (AwaitedToken::First, Verifier::Scram(hash)) => {
            let (challenge, state) = scram::challenge(*hash, token, stored)?;
            (challenge, TokenOutcome::Awaiting(AwaitedToken::ScramProof(Box::new(state))))
        }
        (AwaitedToken::ScramProof(state), _) => {
            let (signature, proof) = state.verify(token)?;
            (signature, TokenOutcome::Proved(proof))
        }
        (AwaitedToken::First, Verifier::OAuth(validator)) => match validator.check(token, now)? {
            Some(proof) => (String::new(), TokenOutcome::Proved(proof)),
            None => {
                (oauth::INVALID_TOKEN.into(), TokenOutcome::Awaiting(AwaitedToken::Acknowledgement))
            }
        },
        (AwaitedToken::Acknowledgement, _) => {
            return Err(Rejection::Explained(oauth::INVALID_TOKEN.into()));
        }
    })
}

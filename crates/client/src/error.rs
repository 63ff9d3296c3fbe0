//! Why an operation failed, and whether to try it again.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use kafka_protocol::protocol::StrBytes;
use klamm_peer::PeerError;
use klamm_protocol::messages::api_name;
use klamm_protocol::{ApiError, ErrorCode, FrameError, error_name};

use crate::Address;

pub type Result<T> = std::result::Result<T, Error>;

/// A result for each key that was asked about.
pub type Each<K, V> = BTreeMap<K, Result<V>>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A broker's answer. Many come without a message.
    #[error("{}", message.clone().unwrap_or_else(|| describe(*code)))]
    Refused { code: ErrorCode, message: Option<String> },
    #[error("cannot reach {address}: {cause}")]
    Unreachable { address: Address, cause: String },
    /// TLS or SASL failed.
    #[error("{address}: {cause}")]
    Untrusted { address: Address, cause: String },
    #[error("{address} has no version of {} in common with this client", api_name(*key))]
    Unsupported { address: Address, key: i16 },
    /// A request, a reply or a batch that makes no sense.
    #[error("{0}")]
    Malformed(String),
}

/// Kafka's words for the codes that people meet, and otherwise its name for the code.
fn describe(code: ErrorCode) -> String {
    let words = match code {
        ErrorCode::UnknownTopicOrPartition => "This server does not host this topic-partition.",
        ErrorCode::TopicAuthorizationFailed => "Topic authorization failed.",
        ErrorCode::GroupAuthorizationFailed => "Group authorization failed.",
        ErrorCode::ClusterAuthorizationFailed => "Cluster authorization failed.",
        ErrorCode::NonEmptyGroup => "The group is not empty.",
        ErrorCode::GroupIdNotFound => "The group id does not exist.",
        ErrorCode::GroupSubscribedToTopic => {
            "Deleting offsets of a topic is forbidden while the consumer group is \
             actively subscribed to it."
        }
        ErrorCode::OffsetOutOfRange => {
            "The requested offset is not within the range of offsets maintained by the server."
        }
        ErrorCode::PolicyViolation => "Request parameters do not satisfy the configured policy.",
        ErrorCode::PreferredLeaderNotAvailable => "The preferred leader was not available.",
        ErrorCode::EligibleLeadersNotAvailable => {
            "Eligible topic partition leaders are not available."
        }
        ErrorCode::DelegationTokenAuthDisabled => "Delegation Token feature is not enabled.",
        ErrorCode::DelegationTokenNotFound => "Delegation Token is not found on server.",
        ErrorCode::DelegationTokenOwnerMismatch => {
            "Specified Principal is not valid Owner/Renewer."
        }
        ErrorCode::DelegationTokenRequestNotAllowed => {
            "Delegation Token requests are not allowed on PLAINTEXT/1-way SSL channels and on \
             delegation token authenticated channels."
        }
        ErrorCode::DelegationTokenAuthorizationFailed => "Delegation Token authorization failed.",
        ErrorCode::DelegationTokenExpired => "Delegation Token is expired.",
        _ => return error_name(code),
    };
    words.into()
}

impl Error {
    /// Reads a reply's `error_code`.
    pub(crate) fn check(code: i16) -> Result<()> {
        Self::check_with(code, &None)
    }

    /// Reads a reply's `error_code` and `error_message`.
    pub(crate) fn check_with(code: i16, message: &Option<StrBytes>) -> Result<()> {
        let Some(code) = ErrorCode::try_from_code(code) else { return Ok(()) };
        let message = message.as_ref().filter(|text| !text.is_empty()).map(ToString::to_string);
        Err(Self::Refused { code, message })
    }

    /// Reads a leader's answer. One that does not know a partition has yet to hear of it, or the
    /// topic is gone: fresh metadata tells which.
    pub(crate) fn check_leader(code: i16, message: &Option<StrBytes>) -> Result<()> {
        Self::check_with(code, message).map_err(|error| match error.code() {
            Some(ErrorCode::UnknownTopicOrPartition) => ErrorCode::NotLeaderOrFollower.into(),
            _ => error,
        })
    }

    pub(crate) fn of_exchange(address: &Address, error: PeerError) -> Self {
        let (address, cause) = (address.clone(), error.to_string());
        match error {
            PeerError::Login(_) => Self::Untrusted { address, cause },
            PeerError::Io(error) if error.kind() == ErrorKind::InvalidData => {
                Self::Untrusted { address, cause: format!("TLS failed: {cause}") }
            }
            PeerError::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
                let cause = "it closed the connection. A broker does that when it stops, or when \
                             the client's security.protocol is not its listener's";
                Self::Unreachable { address, cause: cause.into() }
            }
            PeerError::Frame(_) | PeerError::OutOfStep => Self::Malformed(format!(
                "{address} does not speak this security.protocol, or is no broker: {cause}"
            )),
            _ => Self::Unreachable { address, cause },
        }
    }

    pub(crate) fn unanswered() -> Self {
        Self::Malformed("the broker left it out of its reply".into())
    }

    pub fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether the same request may succeed in a moment.
    pub fn is_retriable(&self) -> bool {
        match self.code() {
            Some(ErrorCode::UnknownTopicOrPartition | ErrorCode::CorruptMessage) => false,
            Some(ErrorCode::ConcurrentTransactions) => true,
            Some(code) => code.is_retriable(),
            None => matches!(self, Self::Unreachable { .. }),
        }
    }

    /// A consumer also retries an unknown topic, which may yet be created.
    pub(crate) fn is_retriable_for_consumer(&self) -> bool {
        self.is_retriable() || self.code() == Some(ErrorCode::UnknownTopicOrPartition)
    }
}

impl From<ErrorCode> for Error {
    fn from(code: ErrorCode) -> Self {
        Self::Refused { code, message: None }
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Self::Refused { code: error.code, message: Some(error.message).filter(|it| !it.is_empty()) }
    }
}

impl From<FrameError> for Error {
    fn from(error: FrameError) -> Self {
        Self::Malformed(error.to_string())
    }
}

/// The result of an operation on a single key.
pub fn only<K, V>(results: Each<K, V>) -> Result<V> {
    results.into_values().next().unwrap_or_else(|| Err(Error::unanswered()))
}

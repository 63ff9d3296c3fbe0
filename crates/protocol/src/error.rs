//! Errors as a client sees them.

use heck::ToShoutySnakeCase;
pub use kafka_protocol::ResponseError as ErrorCode;
use kafka_protocol::protocol::StrBytes;

/// Kafka's name for a code, such as `NOT_LEADER_OR_FOLLOWER`.
pub fn error_name(code: ErrorCode) -> String {
    format!("{code:?}").to_shouty_snake_case()
}

/// An error code, with the text that some replies carry beside it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub code: ErrorCode,
    pub message: String,
}

/// With no message, so that clients show their own words for the code.
impl From<ErrorCode> for ApiError {
    fn from(code: ErrorCode) -> Self {
        Self::new(code, "")
    }
}

impl ApiError {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidRequest, message)
    }

    /// The value of a reply's `error_message` field.
    pub fn wire_message(&self) -> Option<StrBytes> {
        Some(StrBytes::from_string(self.message.clone()))
    }
}

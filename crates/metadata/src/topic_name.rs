//! Kafka's rules for naming a topic.

use klamm_protocol::{ApiError, ErrorCode, TopicName};

/// Refuses a name that is not safe as a znode and as a directory, in Kafka's words.
pub fn check_topic_name(name: &str) -> Result<(), ApiError> {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let fault = if name.is_empty() {
        "the empty string is not allowed".to_owned()
    } else if name == "." || name == ".." {
        format!("'{name}' is not allowed")
    } else if name.len() > TopicName::MAX_LENGTH {
        let max = TopicName::MAX_LENGTH;
        format!("the length of '{name:.1000}' is longer than the max allowed length {max}")
    } else if !name.bytes().all(is_legal) {
        format!(
            "'{name}' contains one or more characters other than ASCII alphanumerics, '.', '_' and '-'"
        )
    } else {
        return Ok(());
    };
    Err(ApiError::new(ErrorCode::InvalidTopicException, format!("Topic name is invalid: {fault}")))
}

/// Metric names cannot tell `.` from `_`, so Kafka lets no two topics share this key.
pub(crate) fn collision_key(name: &str) -> TopicName {
    name.replace('.', "_").as_str().into()
}

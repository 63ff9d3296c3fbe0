//! Java's ways of writing and reading things, which scripts have come to rely on.

use std::fmt::Display;

use klamm_client::Error;
use klamm_protocol::ErrorCode;
use regex::Regex;

use crate::result::CliResult;

pub(super) fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub(super) fn or_none(value: Option<impl Display>) -> String {
    value.map_or("None".into(), |value| value.to_string())
}

/// As `OptionalLong.toString` writes it.
pub(super) fn optional_long(value: Option<impl Display>) -> String {
    value.map_or("OptionalLong.empty".into(), |value| format!("OptionalLong[{value}]"))
}

/// As `Double.toString` writes it.
pub(super) fn double(number: f64) -> String {
    if number == 0.0 || !number.is_finite() || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}").replace("inf", "Infinity");
    }
    let text = format!("{number:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}

/// A broker's refusal, under the name of its exception if scripts are likely to look for that.
pub(super) fn exception(error: &Error) -> String {
    match error.code().and_then(exception_class) {
        Some(class) => format!("{class}: {error}"),
        None => error.to_string(),
    }
}

/// Gives a broker's refusal the text of [`exception`], and leaves any other error as it is.
pub(super) fn with_exception(error: Box<dyn std::error::Error>) -> Box<dyn std::error::Error> {
    match error.downcast_ref() {
        Some(refusal) => exception(refusal).into(),
        None => error,
    }
}

pub(super) fn exception_class(code: ErrorCode) -> Option<String> {
    let name = match code {
        ErrorCode::TopicAlreadyExists => "TopicExists",
        ErrorCode::UnknownTopicOrPartition => "UnknownTopicOrPartition",
        ErrorCode::InvalidReplicationFactor => "InvalidReplicationFactor",
        ErrorCode::InvalidPartitions => "InvalidPartitions",
        ErrorCode::InvalidConfig => "InvalidConfiguration",
        ErrorCode::NonEmptyGroup => "GroupNotEmpty",
        ErrorCode::GroupIdNotFound => "GroupIdNotFound",
        ErrorCode::GroupSubscribedToTopic => "GroupSubscribedToTopic",
        ErrorCode::TopicAuthorizationFailed => "TopicAuthorization",
        ErrorCode::GroupAuthorizationFailed => "GroupAuthorization",
        ErrorCode::ClusterAuthorizationFailed => "ClusterAuthorization",
        ErrorCode::SecurityDisabled => "SecurityDisabled",
        ErrorCode::InvalidRequest => "InvalidRequest",
        ErrorCode::OffsetOutOfRange => "OffsetOutOfRange",
        ErrorCode::PolicyViolation => "PolicyViolation",
        ErrorCode::PreferredLeaderNotAvailable => "PreferredLeaderNotAvailable",
        ErrorCode::EligibleLeadersNotAvailable => "EligibleLeadersNotAvailable",
        ErrorCode::KafkaStorageError => "KafkaStorage",
        _ => return None,
    };
    Some(format!("org.apache.kafka.common.errors.{name}Exception"))
}

/// Matches whole names.
pub(super) fn pattern(text: &str) -> CliResult<Regex> {
    Ok(Regex::new(&format!("^(?:{text})$")).map_err(|_| format!("{text} is an invalid regex."))?)
}

/// As [`pattern`], where a comma also separates alternatives, and spaces and quotes do not count.
pub(super) fn topic_pattern(text: &str) -> CliResult<Regex> {
    pattern(text.replace(',', "|").replace(' ', "").trim_matches(['"', '\'']))
}

/// The value of a flag that takes numbers with commas between them.
pub(super) fn numbers(flag: &str, text: &str) -> CliResult<Vec<i32>> {
    let words = text.split(',').map(str::trim).filter(|word| !word.is_empty());
    let numbers: Result<_, _> = words.map(str::parse).collect();
    Ok(numbers.map_err(|_| format!("{flag} takes numbers such as 0,1,2, and not {text:?}."))?)
}

#[cfg(test)]
mod tests {
    use super::double;

    #[test]
    fn doubles_take_an_exponent_from_ten_million_and_below_a_thousandth() {
        let written = [0.0, 12.5, 9_999_999.0, 1e7, 2.5e7, 0.001, 0.0005].map(double);
        assert_eq!(written, ["0.0", "12.5", "9999999.0", "1.0E7", "2.5E7", "0.001", "5.0E-4"]);
    }
}

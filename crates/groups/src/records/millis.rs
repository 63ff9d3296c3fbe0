//! A timeout as a record holds it.

use std::time::Duration;

use klamm_protocol::messages::TooLong;

pub(super) fn to_millis(timeout: Duration) -> Result<i32, TooLong> {
    timeout.as_millis().try_into().map_err(|_| TooLong)
}

pub(super) fn from_millis(millis: i32) -> Duration {
    Duration::from_millis(millis.try_into().unwrap_or(0))
}

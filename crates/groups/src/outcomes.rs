//! The reply to a request about several members or partitions.

use klamm_protocol::ErrorCode;

/// The result for each item of a request, in the request's order.
pub type Outcomes = Vec<Result<(), ErrorCode>>;

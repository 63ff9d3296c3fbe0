//! What every client of a run is given.

use std::sync::Arc;

use crate::machine::TrueImage;
use crate::scenario::Scenario;

#[derive(Clone)]
pub(crate) struct WorkloadContext {
    pub(crate) scenario: Arc<Scenario>,
    /// What the store holds. It says how to judge an answer, and never where to send a request.
    pub(crate) true_image: TrueImage,
}

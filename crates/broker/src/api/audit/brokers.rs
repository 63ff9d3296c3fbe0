//! The lines of requests about the cluster as a whole.

use klamm_protocol::messages::operations::{CANCEL, PACE};
use klamm_protocol::messages::{
    AlterBalanceRequest, UnregisterBrokerRequest, UpdateFeaturesRequest,
};

use super::line::{Audited, Line, State, listed, quoted_key};
use crate::api::Context;

impl Audited for UpdateFeaturesRequest {
    fn is_a_change(&self, _: &Context<'_>) -> bool {
        !self.validate_only
    }

    fn lines(&self, response: Option<&Self::Response>, _: &[State; 2]) -> Vec<Line> {
        let levels = self
            .feature_updates
            .iter()
            .map(|it| format!("{} to {}", quoted_key(&it.feature), it.max_version_level));
        vec![Line::new(
            format!("Set the levels of features: {}", listed(levels)),
            response.map(|it| it.error_code),
        )]
    }
}

impl Audited for UnregisterBrokerRequest {
    fn lines(&self, response: Option<&Self::Response>, _: &[State; 2]) -> Vec<Line> {
        vec![Line::new(
            format!("Unregister broker {}", self.broker_id.0),
            response.map(|it| it.error_code),
        )]
    }
}

impl Audited for AlterBalanceRequest {
    fn lines(&self, response: Option<&Self::Response>, [before, after]: &[State; 2]) -> Vec<Line> {
        let running = before.image.balance().filter(|it| !it.state.has_ended());
        let purpose = running.map_or_else(|| self.aim.purpose(), |running| running.purpose.clone());
        let text = match (self.action, after.image.balance()) {
            (PACE, Some(balance)) => format!(
                "Pace the {purpose} at {} bytes per second and {} partitions at a time",
                balance.pace.bytes_per_second, balance.pace.concurrency
            ),
            (CANCEL, _) if self.aim.drained.is_empty() => format!("Cancel the {purpose}"),
            (CANCEL, _) => format!("Cancel the {}", self.aim.purpose()),
            _ => format!("Start the {}, with {} moves", self.aim.purpose(), self.moves.len()),
        };
        let line = Line::new(text, response.map(|it| it.error_code));
        vec![self.aim.topics.iter().take(50).fold(line, |line, topic| line.of_topic(topic))]
    }
}

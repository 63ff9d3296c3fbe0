//! A partition's min ISR, on which the eligibility of its replicas rests.

/// A partition's min ISR: its `min.insync.replicas`, capped at its number of replicas.
pub fn capped_min_isr(configured: usize, replicas: usize) -> usize {
    configured.min(replicas).max(1)
}

/// The settings that eligibility was worked out under. It is void under any others, since a lower
/// min ISR lets the watermark move on. Comparing zxids also catches a change that was undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EligibilityBasis {
    pub(crate) min_isr: usize,
    pub(crate) config_zxid: i64,
}

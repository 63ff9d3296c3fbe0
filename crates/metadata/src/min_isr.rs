//! A partition's min ISR, on which the eligibility of its replicas rests.

/// A partition's min ISR: its `min.insync.replicas`, capped at its number of replicas.
pub fn capped_min_isr(configured: usize, replicas: usize) -> usize {
    configured.min(replicas).max(1)
}

/// The settings under which a partition's eligible replicas were chosen. Under other settings they
/// are no longer eligible, since a lower min ISR lets the high watermark advance without them.
/// `config_zxid` also catches a change of settings that was later undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EligibilityBasis {
    pub(crate) min_isr: usize,
    pub(crate) config_zxid: i64,
}

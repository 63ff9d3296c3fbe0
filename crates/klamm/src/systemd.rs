//! Tells systemd how the broker is doing. Without `NOTIFY_SOCKET`, this does nothing.

use sd_notify::NotifyState;

pub(crate) fn starting() {
    notify(&[NotifyState::Status("Reading the metadata and recovering the logs")]);
}

/// Ends `systemctl start`, and starts the units that are ordered after this one.
pub(crate) fn ready(status: &str) {
    notify(&[NotifyState::Ready, NotifyState::Status(status)]);
}

pub(crate) fn stopping() {
    notify(&[NotifyState::Stopping, NotifyState::Status("Handing over and flushing the logs")]);
}

/// A broker that cannot report still serves.
fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!("Cannot notify systemd through NOTIFY_SOCKET: {error}");
    }
}

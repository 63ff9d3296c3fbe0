//! What the console remembers of logins between requests.

use klamm_config::Endpoint;
use klamm_security::sasl::VerifiedLogin;
use parking_lot::Mutex;

use super::attempts::Attempts;
use super::session_cookie::SessionCookie;
use super::sessions::Sessions;

pub(crate) struct Logins {
    pub(super) cookie: SessionCookie,
    pub(super) sessions: Mutex<Sessions<VerifiedLogin>>,
    pub(super) attempts: Mutex<Attempts>,
}

impl Logins {
    pub(crate) fn new(endpoint: &Endpoint) -> Self {
        Self {
            cookie: SessionCookie::new(endpoint),
            sessions: <_>::default(),
            attempts: <_>::default(),
        }
    }
}

//! The cookie that names a session.

use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use cookie::{Cookie, CookieBuilder, SameSite};
use klamm_config::Endpoint;

pub(super) struct SessionCookie {
    /// With the port in it, since a browser gives a host's cookies to each of its ports.
    name: String,
    is_secure: bool,
}

impl SessionCookie {
    pub(super) fn new(endpoint: &Endpoint) -> Self {
        let name = format!("klamm_session_{}", endpoint.port);
        Self { name, is_secure: endpoint.protocol.has_tls() }
    }

    /// The session's token. Other programs' cookies in the same header may hold any bytes.
    pub(super) fn read(&self, headers: &HeaderMap) -> Option<String> {
        let lines = headers.get_all(COOKIE).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
        let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
        cookies.find(|cookie| cookie.name() == self.name).map(|cookie| cookie.value().into())
    }

    pub(super) fn set(&self, token: &str) -> String {
        self.build(token).to_string()
    }

    pub(super) fn clear(&self) -> String {
        self.build("").removal().to_string()
    }

    fn build<'a>(&'a self, token: &'a str) -> CookieBuilder<'a> {
        let cookie = Cookie::build((self.name.as_str(), token)).path("/");
        cookie.http_only(true).same_site(SameSite::Strict).secure(self.is_secure)
    }
}

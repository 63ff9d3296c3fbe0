//! Keeps other sites from using a browser against the console.
//!
//! The Host check stops a page whose own name has been pointed at this address (DNS rebinding), and
//! the Origin check one that calls the console by its real name.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use crate::failure::Failure;
use crate::site::Site;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub(crate) async fn check(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let refuse = |code, message| Err(Failure::new(StatusCode::FORBIDDEN, code, message));
    let host = text(request.headers(), "host").unwrap_or_default();
    if !site.hosts.allow(host) {
        return refuse(
            "UNKNOWN_HOST",
            format!("To use the host {host:?}, add it to klamm.http.allowed.hosts."),
        );
    }
    if is_from_another_site(request.headers(), host) && request.uri().path() != "/" {
        return refuse("FOREIGN_ORIGIN", "The request comes from another site.".into());
    }
    Ok(next.run(request).await)
}

/// The scheme is not compared, since a proxy in front may do the TLS.
fn is_from_another_site(headers: &HeaderMap, host: &str) -> bool {
    let is_own =
        |origin: &str| origin.split_once("://").is_some_and(|it| it.1.eq_ignore_ascii_case(host));
    text(headers, "origin").is_some_and(|origin| !is_own(origin))
        || text(headers, "sec-fetch-site")
            .is_some_and(|site| !["same-origin", "none"].contains(&site))
}

/// A value that is not text counts as empty, not as absent.
fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Tells the browser to run nothing but the console's own files, and to keep no reply of the API.
pub(crate) async fn restrict(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

//! Reads a request's query or body, and refuses a bad one in the API's own format.

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::failure::Failure;
use crate::limits::CLIENT_TIMEOUT;

pub(crate) struct Params<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let query = Query::try_from_uri(&parts.uri);
        query.map(|Query(params)| Self(params)).map_err(|error| Failure::invalid(error.body_text()))
    }
}

/// It must be declared as JSON, which a form on another site cannot do.
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        match timeout(CLIENT_TIMEOUT, Json::from_request(request, state)).await {
            Ok(Ok(Json(body))) => Ok(Self(body)),
            Ok(Err(error)) if error.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                Err(Failure::new(error.status(), "BODY_TOO_LARGE", "The body is too large."))
            }
            Ok(Err(error)) => Err(Failure::invalid(error.body_text())),
            Err(_) => Err(Failure::invalid("The body did not arrive in time.")),
        }
    }
}

/// A field that the rest of the request makes necessary.
pub(crate) fn needed<T>(name: &str, field: Option<T>) -> Result<T, Failure> {
    field.ok_or_else(|| Failure::invalid(format!("This request needs the field `{name}`.")))
}

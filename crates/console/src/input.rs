//! Reads a request's body, and refuses a bad one in the API's own format.

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::connections::PATIENCE;
use crate::failure::Failure;

/// It must be declared as JSON, which a form on another site cannot do.
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        match timeout(PATIENCE, Json::from_request(request, state)).await {
            Ok(Ok(Json(body))) => Ok(Self(body)),
            Ok(Err(error)) if error.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                Err(Failure::new(error.status(), "BODY_TOO_LARGE", "The body is too large."))
            }
            Ok(Err(error)) => Err(Failure::invalid(error.body_text())),
            Err(_) => Err(Failure::invalid("The body did not arrive in time.")),
        }
    }
}

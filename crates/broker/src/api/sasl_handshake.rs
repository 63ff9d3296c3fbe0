//! SaslHandshake: chooses a mechanism, to log in or to renew a session that has an end.
//!
//! After v0 the tokens are bare frames; after v1 they are SaslAuthenticate requests.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::{SaslHandshakeRequest, SaslHandshakeResponse};

use super::shared::error_code;
use super::shared::sasl::refuse;
use super::{Context, IntoAnswer};
use crate::network::Answer;

pub(super) async fn handle(context: &Context<'_>, request: SaslHandshakeRequest) -> Answer {
    let Some(sasl) = context.client.sasl().filter(|sasl| !sasl.login.lock().is_final()) else {
        let code = ErrorCode::IllegalSaslState.code();
        return SaslHandshakeResponse::default().with_error_code(code).into_answer(context, |_| {});
    };
    let outcome = sasl.login.lock().handshake(&request.mechanism, context.version);
    let answer = SaslHandshakeResponse::default()
        .with_error_code(error_code(&outcome))
        .with_mechanisms(sasl.mechanisms.iter().map(|name| (*name).into()).collect())
        .into_answer(context, |_| {});
    match outcome {
        Ok(()) => answer,
        Err(code) => {
            let mechanism: String = request.mechanism.chars().take(40).collect();
            let reason = format!("{code:?} for the mechanism {mechanism:?}");
            refuse(sasl, answer, reason).await
        }
    }
}

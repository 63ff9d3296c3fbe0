//! Counts the memory that a request with many fields takes while it is served.

use bytes::Bytes;
use kafka_protocol::protocol::Decodable;
use klamm_protocol::FrameError;
use klamm_protocol::frame::{decode, decode_and_weigh};

use crate::api::Context;
use crate::network::{Answer, Closed, Reservation, request_overdue};

/// Decodes a request once there is room for it.
pub(crate) async fn admit<'a, R: Decodable>(
    context: &Context<'a>,
    body: Bytes,
) -> Result<(R, Option<Reservation<'a>>), FrameError> {
    let memory = &context.services.memory;
    let (request, weight) = decode_and_weigh(body.clone(), context.version)?;
    if let Ok(reservation) = memory.try_for_decoded(weight) {
        return Ok((request, reservation));
    }
    drop(request);
    let reservation = Box::pin(memory.for_decoded(weight)).await;
    Ok((decode(body, context.version)?, Some(reservation)))
}

/// Keeps `reservation` until the reply is encoded, so the next request does not start before that.
pub(crate) async fn serve_within(
    reservation: Reservation<'_>,
    serving: impl Future<Output = Answer>,
) -> Answer {
    let finished = async {
        match serving.await {
            Answer::Later(reply) => reply.await.into(),
            Answer::Several(mut all) => {
                if let Some(Answer::Later(last)) = all.pop_if(|it| matches!(it, Answer::Later(_))) {
                    all.push(last.await.into());
                }
                Answer::Several(all)
            }
            answer => answer,
        }
    };
    tokio::select! {
        biased;
        answer = finished => answer,
        () = request_overdue(&reservation) => Answer::Close(Closed::HeldMemory),
    }
}

//! Counts the memory that a request with many fields takes while it is served.

use bytes::Bytes;
use kafka_protocol::protocol::Decodable;
use klamm_protocol::FrameError;
use klamm_protocol::frame::{decode, decode_and_weigh};

use crate::api::Context;
use crate::network::{Answer, Closed, Share};

/// Decodes a request once there is room for it.
pub(crate) async fn admit<'a, R: Decodable>(
    context: &Context<'a>,
    body: Bytes,
) -> Result<(R, Option<Share<'a>>), FrameError> {
    let memory = &context.services.memory;
    let (request, weight) = decode_and_weigh(body.clone(), context.version)?;
    if let Ok(share) = memory.try_for_decoded(weight) {
        return Ok((request, share));
    }
    drop(request);
    let share = Box::pin(memory.for_decoded(weight)).await;
    Ok((decode(body, context.version)?, Some(share)))
}

/// Keeps `share` until the reply is encoded, so the next request does not start before that.
pub(crate) async fn serve_within(
    share: Share<'_>,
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
        () = share.overdue() => Answer::Close(Closed::HeldMemory),
    }
}

//! AlterUserScramCredentials: sets and deletes credentials. Each user's changes apply together.
//!
//! As in Kafka on ZooKeeper, and unlike KRaft, one request may change both mechanisms of a user.

use std::collections::BTreeMap;

use klamm_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use klamm_protocol::messages::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse,
};
use klamm_security::acl::{Operation, Resource};
use klamm_security::sasl::scram::{Edits, NewCredential};

use super::Context;
use super::shared::code_and_message;

pub(super) async fn handle(
    context: &Context<'_>,
    request: AlterUserScramCredentialsRequest,
) -> AlterUserScramCredentialsResponse {
    let outcomes: BTreeMap<_, _> = match context.authorize(Operation::Alter, Resource::Cluster) {
        Ok(()) => {
            let edits = context.services.authentication.compute(move || by_user(&request)).await;
            let outcomes = context.services.admin.alter_users(&edits, Edits::apply).await;
            edits.into_iter().map(|(user, _)| user).zip(outcomes).collect()
        }
        Err(denied) => {
            let deleted = request.deletions.iter().map(|it| &it.name);
            let users = deleted.chain(request.upsertions.iter().map(|it| &it.name));
            users.map(|user| (user.to_string(), Err(denied.into()))).collect()
        }
    };
    let results = outcomes.into_iter().map(|(user, outcome)| {
        let (code, message) = code_and_message(&outcome);
        AlterUserScramCredentialsResult::default()
            .with_user(user.into())
            .with_error_code(code)
            .with_error_message(message)
    });
    AlterUserScramCredentialsResponse::default().with_results(results.collect())
}

fn by_user(request: &AlterUserScramCredentialsRequest) -> Vec<(String, Edits)> {
    let deletions = request.deletions.iter().map(|it| (&it.name, it.mechanism, None));
    let upsertions = request.upsertions.iter().map(|it| {
        let new = NewCredential {
            salt: it.salt.to_vec(),
            salted_password: it.salted_password.to_vec(),
            iterations: it.iterations.try_into().unwrap_or(0),
        };
        (&it.name, it.mechanism, Some(new))
    });
    let mut users = BTreeMap::<String, Edits>::new();
    for (user, mechanism, new) in deletions.chain(upsertions) {
        users.entry(user.to_string()).or_default().add(user, mechanism, new);
    }
    users.into_iter().collect()
}

//! DescribeUserScramCredentials: which mechanisms users have, and never their salts or keys.

use std::collections::BTreeMap;

use klamm_metadata::ClusterImage;
use klamm_protocol::messages::describe_user_scram_credentials_response::{
    CredentialInfo, DescribeUserScramCredentialsResult,
};
use klamm_protocol::messages::{
    DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse,
};
use klamm_protocol::{ApiError, ErrorCode};
use klamm_security::acl::{Operation, Resource};
use klamm_security::sasl::scram;

use super::Context;
use super::shared::code_and_message;

type Credentials = Result<Vec<CredentialInfo>, ApiError>;

pub(super) async fn handle(
    context: &Context<'_>,
    request: DescribeUserScramCredentialsRequest,
) -> DescribeUserScramCredentialsResponse {
    if let Err(denied) = context.authorize(Operation::Describe, Resource::Cluster) {
        return refusal(request, &denied.into());
    }
    // Another broker may just have altered them.
    context.services.cluster.catch_up().await;
    let image = context.services.cluster.image();
    let mut users = BTreeMap::new();
    for name in request.users.iter().flatten().map(|user| user.name.as_str()) {
        let repeated = |described: &mut Credentials| {
            let message =
                "Cannot describe SCRAM credentials for the same user twice in a single request";
            *described = Err(ApiError::new(
                ErrorCode::DuplicateResource,
                format!("{message}: {name:.1000}"),
            ));
        };
        users.entry(name.to_owned()).and_modify(repeated).or_insert_with(|| describe(&image, name));
    }
    if users.is_empty() {
        let all = image.users().map(|name| (describe(&image, &name), name));
        users.extend(all.filter(|(described, _)| described.is_ok()).map(|(it, name)| (name, it)));
    }
    let results = users.into_iter().map(|(name, described)| {
        let (code, message) = code_and_message(&described);
        DescribeUserScramCredentialsResult::default()
            .with_user(name.into())
            .with_error_code(code)
            .with_error_message(Some(message.unwrap_or_default()))
            .with_credential_infos(described.unwrap_or_default())
    });
    DescribeUserScramCredentialsResponse::default().with_results(results.collect())
}

fn refusal(
    request: DescribeUserScramCredentialsRequest,
    error: &ApiError,
) -> DescribeUserScramCredentialsResponse {
    let results = request.users.into_iter().flatten().map(|_| {
        DescribeUserScramCredentialsResult::default()
            .with_error_code(error.code.code())
            .with_error_message(error.wire_message())
    });
    DescribeUserScramCredentialsResponse::default()
        .with_error_code(error.code.code())
        .with_error_message(error.wire_message())
        .with_results(results.collect())
}

fn describe(image: &ClusterImage, name: &str) -> Credentials {
    let credentials = scram::describe(image.user_config(name));
    if credentials.is_empty() {
        let message =
            format!("Attempt to describe a user credential that does not exist: {name:.1000}");
        return Err(ApiError::new(ErrorCode::ResourceNotFound, message));
    }
    let infos = credentials.into_iter().map(|(hash, iterations)| {
        CredentialInfo::default()
            .with_mechanism(hash as i8)
            .with_iterations(iterations.cast_signed())
    });
    Ok(infos.collect())
}

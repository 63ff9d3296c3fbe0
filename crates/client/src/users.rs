//! Quotas and SCRAM credentials.

use std::collections::BTreeMap;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use klamm_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use klamm_protocol::messages::describe_client_quotas_request::ComponentData;
use klamm_protocol::messages::describe_user_scram_credentials_request::UserName;
use klamm_protocol::messages::{
    AlterClientQuotasRequest, AlterUserScramCredentialsRequest, DescribeClientQuotasRequest,
    DescribeUserScramCredentialsRequest,
};
use klamm_security::sasl::scram::{Hash, NewCredential};

use crate::client::wire;
use crate::{Client, Error, Result};

/// A name for each of the types `user`, `client-id` and `ip` that it has. `None` is the default.
pub type QuotaEntity = BTreeMap<String, Option<String>>;

impl Client {
    /// The quotas of the entities that have just these types, and any names that `named` gives.
    pub async fn quotas(
        &self,
        types: &[&str],
        named: &QuotaEntity,
    ) -> Result<BTreeMap<QuotaEntity, BTreeMap<String, f64>>> {
        let components = types.iter().map(|&kind| {
            let (match_type, name) = match named.get(kind) {
                Some(Some(name)) => (0, Some(wire(name))),
                Some(None) => (1, None),
                None => (2, None),
            };
            let component = ComponentData::default().with_entity_type(wire(kind));
            component.with_match_type(match_type).with_match(name)
        });
        let request = DescribeClientQuotasRequest::default()
            .with_components(components.collect())
            .with_strict(true);
        let reply = self.retry(|| self.send_to_any(&request)).await?;
        Error::check_with(reply.error_code, &reply.error_message)?;
        let entries = reply.entries.into_iter().flatten().map(|entry| {
            let parts = entry.entity.into_iter();
            let parts = parts
                .map(|it| (it.entity_type.to_string(), it.entity_name.map(|it| it.to_string())));
            (
                parts.collect(),
                entry.values.iter().map(|it| (it.key.to_string(), it.value)).collect(),
            )
        });
        Ok(entries.collect())
    }

    /// Sets each quota, or with no value removes it.
    pub async fn alter_quotas(
        &self,
        entity: &QuotaEntity,
        changes: &[(&str, Option<f64>)],
    ) -> Result<()> {
        let parts = entity.iter().map(|(kind, name)| {
            EntityData::default()
                .with_entity_type(wire(kind))
                .with_entity_name(name.as_deref().map(wire))
        });
        let changes = changes.iter().map(|&(key, value)| {
            let change = OpData::default().with_key(wire(key)).with_remove(value.is_none());
            change.with_value(value.unwrap_or_default())
        });
        let entry = EntryData::default().with_entity(parts.collect()).with_ops(changes.collect());
        let request = AlterClientQuotasRequest::default().with_entries(vec![entry]);
        let reply = self.retry(|| self.send_to_any(&request)).await?;
        reply.entries.iter().try_for_each(|it| Error::check_with(it.error_code, &it.error_message))
    }

    /// The mechanisms and iteration counts of one user, or else of all that have any.
    pub async fn credentials(
        &self,
        user: Option<&str>,
    ) -> Result<BTreeMap<String, Vec<(Hash, i32)>>> {
        let users = user.map(|name| vec![UserName::default().with_name(wire(name))]);
        let request = DescribeUserScramCredentialsRequest::default().with_users(users);
        let reply = self.retry(|| self.send_to_any(&request)).await?;
        Error::check_with(reply.error_code, &reply.error_message)?;
        let found =
            reply.results.iter().filter(|it| it.error_code != ErrorCode::ResourceNotFound.code());
        let users = found.map(|user| {
            Error::check_with(user.error_code, &user.error_message)?;
            let iterations = |hash| {
                let info = user.credential_infos.iter().find(|it| it.mechanism == hash as i8)?;
                Some((hash, info.iterations))
            };
            Ok((user.user.to_string(), Hash::ALL.into_iter().filter_map(iterations).collect()))
        });
        users.collect()
    }

    /// Sets each credential, or with `None` deletes it.
    pub async fn alter_credentials(
        &self,
        user: &str,
        changes: Vec<(Hash, Option<NewCredential>)>,
    ) -> Result<()> {
        let mut request = AlterUserScramCredentialsRequest::default();
        for (hash, credential) in changes {
            match credential {
                Some(new) => request.upsertions.push(
                    ScramCredentialUpsertion::default()
                        .with_name(wire(user))
                        .with_mechanism(hash as i8)
                        .with_iterations(new.iterations.try_into().unwrap_or(i32::MAX))
                        .with_salt(new.salt.into())
                        .with_salted_password(new.salted_password.into()),
                ),
                None => request.deletions.push(
                    ScramCredentialDeletion::default()
                        .with_name(wire(user))
                        .with_mechanism(hash as i8),
                ),
            }
        }
        let attempt = || async {
            let results = self.send_to_controller(&request).await?.results;
            results.iter().try_for_each(|it| Error::check_with(it.error_code, &it.error_message))
        };
        self.retry(attempt).await
    }
}

//! AlterClientQuotas: sets and removes the quotas of users, client ids and addresses.

use std::collections::BTreeMap;

use klamm_config::Host;
use klamm_controller::Mode;
use klamm_metadata::{EntityName, QuotaEntity};
use klamm_protocol::ApiError;
use klamm_protocol::messages::alter_client_quotas_request::EntryData as Alteration;
use klamm_protocol::messages::alter_client_quotas_response::{EntityData, EntryData};
use klamm_protocol::messages::{AlterClientQuotasRequest, AlterClientQuotasResponse};
use klamm_security::acl::{Operation, Resource};
use klamm_security::quota::{QuotaEdit, entity_from_wire, unknown_host};

use super::Context;
use super::shared::{code_and_message, remove_repeated};
use crate::network::resolve_host;

pub(super) async fn handle(
    context: &Context<'_>,
    request: AlterClientQuotasRequest,
) -> AlterClientQuotasResponse {
    let (mut edits, mut entities) = (Vec::new(), Vec::new());
    for alteration in &request.entries {
        entities.push(read(context, alteration).await.map(|(entity, edit)| {
            edits.push((entity.clone(), edit));
            entity
        }));
    }
    remove_repeated(&mut edits, |(entity, _)| entity.clone());
    let mode = Mode::from_wire(request.validate_only);
    let results = context.services.admin.alter_quotas(&edits, mode, QuotaEdit::apply).await;
    let results: BTreeMap<_, _> = edits.into_iter().map(|(it, _)| it).zip(results).collect();

    let repeated = || Err(ApiError::invalid_request("Ignoring duplicate entity"));
    let entries = request.entries.into_iter().zip(entities).map(|(alteration, entity)| {
        let result = entity.and_then(|it| results.get(&it).cloned().unwrap_or_else(repeated));
        let (code, message) = code_and_message(&result);
        let parts = alteration.entity.into_iter().map(|part| {
            EntityData::default()
                .with_entity_type(part.entity_type)
                .with_entity_name(part.entity_name)
        });
        EntryData::default()
            .with_error_code(code)
            .with_error_message(message)
            .with_entity(parts.collect())
    });
    AlterClientQuotasResponse::default().with_entries(entries.collect())
}

async fn read(
    context: &Context<'_>,
    alteration: &Alteration,
) -> Result<(QuotaEntity, QuotaEdit), ApiError> {
    context.authorize(Operation::AlterConfigs, Resource::Cluster)?;
    let parts = alteration.entity.iter().map(|it| (&*it.entity_type, it.entity_name.as_deref()));
    let changes = alteration.ops.iter().map(|op| (&*op.key, (!op.remove).then_some(op.value)));
    let entity = entity_from_wire(parts)?;
    let edit = QuotaEdit::new(&entity, changes)?;
    // The quota of a name that no longer resolves can still be removed.
    if let QuotaEntity::Ip(EntityName::Given(host)) = &entity
        && let Some(Host::Name(name)) = Host::parse(host)
        && !edit.only_removes()
        && resolve_host(&name).await.is_none()
    {
        return Err(unknown_host(host));
    }
    Ok((entity, edit))
}

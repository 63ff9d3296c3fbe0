//! DescribeClientQuotas: the quotas of the users, client ids and addresses that match a filter.

use klamm_metadata::{QuotaEntity, QuotaKind, Quotas};
use klamm_protocol::ApiError;
use klamm_protocol::messages::describe_client_quotas_response::{EntityData, EntryData, ValueData};
use klamm_protocol::messages::{DescribeClientQuotasRequest, DescribeClientQuotasResponse};
use klamm_security::acl::{Operation, Resource};
use klamm_security::quota::{QuotaFilter, entity_to_wire};

use super::Context;
use super::shared::code_and_message;

pub(super) async fn handle(
    context: &Context<'_>,
    request: DescribeClientQuotasRequest,
) -> DescribeClientQuotasResponse {
    let found = find(context, &request).await;
    let (code, message) = code_and_message(&found);
    DescribeClientQuotasResponse::default()
        .with_error_code(code)
        .with_error_message(Some(message.unwrap_or_default()))
        .with_entries(found.ok())
}

async fn find(
    context: &Context<'_>,
    request: &DescribeClientQuotasRequest,
) -> Result<Vec<EntryData>, ApiError> {
    context.authorize(Operation::DescribeConfigs, Resource::Cluster)?;
    let components = request.components.iter();
    let components = components.map(|it| (&*it.entity_type, it.match_type, it._match.as_deref()));
    let filter = QuotaFilter::new(components, request.strict)?;
    // A tool describes what it has just altered, perhaps through another broker.
    context.services.cluster.catch_up().await;
    let image = context.services.cluster.image();
    let matching = image.quotas().iter().filter(|(entity, _)| filter.matches(entity));
    Ok(matching.map(|(entity, quotas)| describe(entity, quotas)).collect())
}

fn describe(entity: &QuotaEntity, quotas: &Quotas) -> EntryData {
    let parts = entity_to_wire(entity).into_iter().map(|(kind, name)| {
        EntityData::default()
            .with_entity_type(kind.into())
            .with_entity_name(name.map(|name| name.to_owned().into()))
    });
    let values = QuotaKind::ALL.into_iter().filter_map(|kind| {
        Some(ValueData::default().with_key(kind.key().into()).with_value(quotas.get(kind)?))
    });
    EntryData::default().with_entity(parts.collect()).with_values(values.collect())
}

//! The client quotas of an image, which Kafka keeps among the settings of users, client ids and
//! addresses.

use imbl::OrdMap;
use klamm_config::Properties;

use super::ClusterImage;
use crate::znode::Path;
use crate::{EntityName, QuotaEntity, QuotaKind, Quotas};

impl ClusterImage {
    /// The entities that have a quota.
    pub fn quotas(&self) -> &OrdMap<QuotaEntity, Quotas> {
        &self.quotas
    }

    /// Whether any entity has one of [`QuotaKind::PER_REQUEST`].
    pub fn has_per_request_quotas(&self) -> bool {
        self.per_request_quotas > 0
    }

    /// Each `connection_creation_rate`, with the address or host name that it is for.
    pub fn connection_creation_rates(&self) -> impl Iterator<Item = (&EntityName, f64)> {
        let of_addresses = self.quotas.range(QuotaEntity::Ip(EntityName::Default)..);
        of_addresses.filter_map(|(entity, quotas)| match entity {
            QuotaEntity::Ip(host) => Some((host, quotas.get(QuotaKind::ConnectionCreation)?)),
            _ => None,
        })
    }

    /// All that is stored for an entity, which for a user includes credentials.
    pub fn entity_config(&self, entity: &QuotaEntity) -> &Properties {
        self.config_at(&entity.path())
    }

    pub(super) fn derive_quotas(&mut self, path: &Path) {
        let Some(entity) = QuotaEntity::at(path) else { return };
        let quotas = Quotas::parse(&entity, self.entity_config(&entity));
        let former = if quotas == Quotas::default() {
            self.quotas.remove(&entity)
        } else {
            self.quotas.insert(entity, quotas)
        };
        self.per_request_quotas += usize::from(quotas.has_per_request_quota());
        self.per_request_quotas -= usize::from(former.unwrap_or_default().has_per_request_quota());
    }
}

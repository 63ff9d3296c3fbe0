//! Where the ACLs are: behind brokers, or in ZooKeeper's tree.

use std::collections::BTreeSet;

use klamm_client::{AclFilter, Acls, Client, Result};
use klamm_controller::{AclEdit, Admin};
use klamm_metadata::acl::{Entry, Pattern};
use klamm_security::acl::{self, WireAcl};

pub(super) trait Backend {
    async fn find(&self, filter: &AclFilter) -> Result<Acls>;
    async fn add(&self, pattern: &Pattern, entries: BTreeSet<Entry>) -> Result<()>;
    async fn remove(&self, filters: &[AclFilter]) -> Result<()>;
}

impl Backend for Client {
    async fn find(&self, filter: &AclFilter) -> Result<Acls> {
        self.acls(filter).await
    }

    async fn add(&self, pattern: &Pattern, entries: BTreeSet<Entry>) -> Result<()> {
        self.create_acls(pattern, &entries).await
    }

    async fn remove(&self, filters: &[AclFilter]) -> Result<()> {
        self.delete_acls(filters).await
    }
}

impl Backend for Admin {
    async fn find(&self, filter: &AclFilter) -> Result<Acls> {
        let image = self.current_image().await?;
        let found = acl::AclFilter::new(filter.to_wire())?.select(image.acls()).into_iter();
        Ok(found.map(|(pattern, entries)| (pattern, BTreeSet::from_iter(entries))).collect())
    }

    async fn add(&self, pattern: &Pattern, entries: BTreeSet<Entry>) -> Result<()> {
        for entry in &entries {
            acl::new_acl(WireAcl {
                resource_type: pattern.resource_type as i8,
                name: &pattern.name,
                pattern_type: pattern.pattern_type as i8,
                principal: &entry.principal,
                host: &entry.host,
                operation: entry.operation as i8,
                permission: entry.permission as i8,
            })?;
        }
        edit(self, [(pattern.clone(), entries)].into(), AclEdit::Add).await
    }

    async fn remove(&self, filters: &[AclFilter]) -> Result<()> {
        let mut removals = Acls::new();
        for filter in filters {
            for (pattern, entries) in self.find(filter).await? {
                removals.entry(pattern).or_default().extend(entries);
            }
        }
        edit(self, removals, AclEdit::Remove).await
    }
}

async fn edit(admin: &Admin, acls: Acls, edit: AclEdit) -> Result<()> {
    admin.alter_acls(acls, edit).await.into_values().try_for_each(|outcome| Ok(outcome?))
}

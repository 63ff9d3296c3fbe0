//! Whom the controller's port serves, where the settings name an authorizer.

use klamm_config::BrokerConfig;
use klamm_metadata::Acls;
use klamm_security::acl::{Authorizer, Caller, Operation, Resource};

use super::message::Phase;
use super::state::Failure;
use super::tree::Tree;

pub(super) struct Rights {
    authorizer: Authorizer,
    /// Allows nobody else while there are no ACLs.
    super_users: Authorizer,
}

impl Rights {
    /// `None` without an authorizer.
    pub(super) fn new(listener: &BrokerConfig) -> Option<Self> {
        let mut denying = listener.clone();
        denying.allow_everyone_if_no_acl_found = false;
        Some(Self {
            authorizer: Authorizer::new(listener)?,
            super_users: Authorizer::new(&denying)?,
        })
    }

    /// As in KRaft, voters must be, since they meet before any ACL can be read.
    pub(super) fn is_super_user(&self, caller: Caller<'_>) -> bool {
        self.super_users.allows(&Acls::default(), caller, Operation::All, Resource::Cluster)
    }

    pub(super) async fn allows(
        &self,
        caller: Caller<'_>,
        on_cluster: Operation,
        tree: &Tree,
        phase: Phase,
    ) -> Result<bool, Failure> {
        if self.is_super_user(caller) {
            return Ok(true);
        }
        let acls = match tree.image(phase).await? {
            Some(image) => image.acls().clone(),
            None if phase == Phase::Importing => {
                return Err("its ACLs are yet to be imported from KRaft's log".into());
            }
            None => Acls::default(),
        };
        Ok(self.authorizer.allows(&acls, caller, on_cluster, Resource::Cluster))
    }
}

//! Writes of the plan of moves, and of the moves themselves.

use klamm_store::Op;

use super::Change;
use crate::znode::Path;
use crate::znode::balance::StoredBalance;
use crate::{Balance, ClusterImage};

impl Change {
    pub fn set_balance(image: &ClusterImage, balance: &Balance) -> Self {
        vec![image.put(Path::Balance, StoredBalance::encode(balance))].into()
    }

    /// Has this change refused if the plan has been cancelled or replaced since `image`.
    pub fn under_balance(mut self, image: &ClusterImage) -> Self {
        self.ops.push(Op::check(Path::Balance, image.version(&Path::Balance)));
        self
    }
}

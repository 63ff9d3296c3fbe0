//! Plans moves from what the brokers say of their disks, on request or by itself.

mod automatic;
mod planning;
mod usage;

pub(crate) use automatic::run as run_automatically;
pub(crate) use planning::{Planned, new_balance, plan, start};
pub(crate) use usage::replica_sizes;

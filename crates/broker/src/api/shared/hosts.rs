//! Where a group's member connects from.

use std::net::IpAddr;

/// An address as Java prints it, which is how the group tools show a member's host.
pub(crate) fn member_host(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => format!("/{address}"),
        IpAddr::V6(address) => {
            format!("/{}", address.segments().map(|it| format!("{it:x}")).join(":"))
        }
    }
}

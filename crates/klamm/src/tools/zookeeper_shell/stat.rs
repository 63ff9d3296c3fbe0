//! A znode's stat, as ZooKeeper's shell writes it.

use klamm_protocol::Timestamp;
use zookeeper_client::Stat;

use crate::tools::date_format::DateFormat;

pub(super) fn describe(stat: &Stat) -> String {
    let fields = [
        ("cZxid", format!("{:#x}", stat.czxid)),
        ("ctime", date(stat.ctime)),
        ("mZxid", format!("{:#x}", stat.mzxid)),
        ("mtime", date(stat.mtime)),
        ("pZxid", format!("{:#x}", stat.pzxid)),
        ("cversion", stat.cversion.to_string()),
        ("dataVersion", stat.version.to_string()),
        ("aclVersion", stat.aversion.to_string()),
        ("ephemeralOwner", format!("{:#x}", stat.ephemeral_owner)),
        ("dataLength", stat.data_length.to_string()),
        ("numChildren", stat.num_children.to_string()),
    ];
    fields.map(|(name, value)| format!("{name} = {value}\n")).concat()
}

/// As Java's `Date.toString` writes it in UTC.
fn date(millis: i64) -> String {
    let format: DateFormat = "EEE MMM dd HH:mm:ss zzz yyyy".parse().expect("its letters are known");
    format.format(Timestamp(millis))
}

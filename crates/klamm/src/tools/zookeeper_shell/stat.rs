//! A znode's stat, as ZooKeeper's shell writes it.

use time::OffsetDateTime;
use zookeeper_client::Stat;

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
    let Ok(time) = OffsetDateTime::from_unix_timestamp(millis / 1000) else {
        return millis.to_string();
    };
    let (weekday, month) = (time.weekday().to_string(), time.month().to_string());
    let (hour, minute, second) = time.to_hms();
    let (day, year) = (time.day(), time.year());
    format!("{weekday:.3} {month:.3} {day:02} {hour:02}:{minute:02}:{second:02} UTC {year}")
}

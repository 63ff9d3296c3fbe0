//! The text format of Kafka's checkpoint files: a version, a count, and a line for each entry.

use std::fmt::{Display, Write};

pub(crate) fn encode(lines: impl Iterator<Item = impl Display>) -> String {
    let (mut count, mut body) = (0, String::new());
    for line in lines {
        count += 1;
        writeln!(body, "{line}").expect("a string takes any text");
    }
    format!("0\n{count}\n{body}")
}

/// `None` unless the file is whole and `entry` accepts the `N` fields of every line.
pub(crate) fn decode<T, const N: usize>(
    bytes: &[u8],
    entry: impl Fn([&str; N]) -> Option<T>,
) -> Option<Vec<T>> {
    let text = str::from_utf8(bytes).ok().filter(|text| text.ends_with('\n'))?;
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.next().filter(|version| *version == "0")?;
    let count: usize = lines.next()?.parse().ok()?;
    let parse = |line: &str| entry(line.split_whitespace().collect::<Vec<_>>().try_into().ok()?);
    lines.map(parse).collect::<Option<Vec<_>>>().filter(|entries| entries.len() == count)
}

//! Columns that are padded, and then ended with a tab.

use std::io::{self, Write};

pub(super) fn print<const N: usize>(
    titles: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let lines: Vec<_> = std::iter::once(titles.map(String::from)).chain(rows).collect();
    let length = |cell: &String| cell.chars().count();
    let widths: [usize; N] = std::array::from_fn(|column| {
        lines.iter().map(|line| length(&line[column])).fold(0, usize::max)
    });
    let mut out = io::stdout().lock();
    for line in &lines {
        for (cell, width) in line.iter().zip(widths) {
            write!(out, "{cell}{}\t", " ".repeat(width - length(cell)))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

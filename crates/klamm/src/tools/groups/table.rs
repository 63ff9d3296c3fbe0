//! Columns of text, as wide as Kafka makes them.

use std::io::{self, Write};

#[derive(Clone, Copy)]
pub(super) enum Width {
    /// A longer cell pushes the rest of its row along.
    Fixed(usize),
    AtLeast(usize),
}

/// Starts with its rows, and grows by columns.
pub(super) struct Table<'a, T> {
    items: &'a [T],
    lines: Vec<Vec<String>>,
}

impl<'a, T> Table<'a, T> {
    /// A row for each item.
    pub(super) fn of(items: &'a [T]) -> Self {
        Self { items, lines: vec![Vec::new(); items.len() + 1] }
    }

    /// A cell of `None` is shown as a dash.
    pub(super) fn column<C: ToString>(
        &mut self,
        title: &str,
        width: Width,
        cell: impl Fn(&'a T) -> Option<C>,
    ) {
        let cells =
            self.items.iter().map(|item| cell(item).map_or("-".into(), |it| it.to_string()));
        let cells: Vec<String> = std::iter::once(title.into()).chain(cells).collect();
        let width = match width {
            Width::Fixed(width) => width,
            Width::AtLeast(least) => {
                cells.iter().map(|it| it.chars().count()).fold(least, usize::max)
            }
        };
        for (line, cell) in self.lines.iter_mut().zip(cells) {
            let padding = " ".repeat(width.saturating_sub(cell.chars().count()));
            line.push(cell + &padding);
        }
    }

    pub(super) fn print(&self) -> io::Result<()> {
        let mut out = io::stdout().lock();
        self.lines.iter().try_for_each(|line| writeln!(out, "{}", line.join(" ")))
    }

    pub(super) fn print_after_a_gap(&self) -> io::Result<()> {
        writeln!(io::stdout())?;
        self.print()
    }
}

//! Where each cluster stands, as text. `check` shows it first.

use std::fmt::Write;

use console::style;

use crate::{
    analysis::{
        plain,
        status::{self, ClusterStatus, Table},
    },
    journal::World,
    model::Time,
};

/// How much of a table is shown.
#[derive(Clone, Copy)]
pub struct Room {
    pub rows: usize,
    /// The most characters in a cell.
    pub cell: usize,
}

impl Room {
    pub const TERMINAL: Self = Self { rows: 12, cell: 130 };
    pub const FILE: Self = Self { rows: 40, cell: 300 };
}

/// A table with its columns lined up.
pub fn table(table: &Table, room: Room) -> String {
    let shorten = |row: &Vec<String>| row.iter().map(|cell| plain(cell, room.cell)).collect();
    let mut cells: Vec<Vec<String>> =
        vec![table.headings.iter().map(|one| one.to_string()).collect()];
    cells.extend(table.rows.iter().take(room.rows).map(shorten));
    let width = |column: usize| {
        cells.iter().map(|row| row[column].chars().count()).max().unwrap_or_default()
    };
    let widths: Vec<_> = (0..table.headings.len()).map(width).collect();
    let mut out = String::new();
    for row in &cells {
        let padded: String =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}  ")).collect();
        writeln!(out, "{}", padded.trim_end()).ok();
    }
    if table.total > room.rows {
        writeln!(out, "… and {} more", table.total - room.rows).ok();
    }
    out
}

/// One cluster's lines and tables.
pub fn cluster(status: &ClusterStatus, room: Room) -> String {
    let heading = style(format!("= {} =", plain(status.name.as_str(), 253))).bold();
    let lines =
        status.lines.iter().map(|(label, text)| format!("{label:<14}{}\n", plain(text, 220)));
    let tables = status.tables.iter().map(|one| format!("\n{}", table(one, room)));
    format!("{heading}\n{}\n", lines.chain(tables).collect::<String>())
}

/// Describes each cluster as of `now`.
pub fn status(world: &World, now: Time) -> String {
    let out: String =
        status::of(world, now).iter().map(|one| cluster(one, Room::TERMINAL)).collect();
    // A log alone has no time.
    if now == Time::default() { out } else { format!("{out}As of {}.", now.format("%FT%TZ")) }
}

//! Tells tables of data from those that only lay out a page, and hands their cells to the shared writer.

use super::markdown::Renderer;
use super::tree::Element;
use crate::markup::{Extent, Header, Table};

fn cells(row: &Element) -> impl Iterator<Item = &Element> {
    row.elements().filter(|cell| matches!(cell.name(), "td" | "th"))
}

/// Whether a table is a grid of values, as opposed to a way of placing blocks on the page.
pub(super) fn holds_data(table: &Element) -> bool {
    if matches!(table.role(), "presentation" | "none") {
        return false;
    }
    let rows = table.named("tr");
    let has_header = rows.iter().any(|row| cells(row).any(|cell| cell.name() == "th"));
    let is_grid = rows.iter().any(|row| cells(row).count() > 1);
    let is_simple = rows.len() > 1 && !table.tally.has_code_block && !table.tally.has_heading;
    is_grid && if table.tally.has_table { has_header && is_simple } else { has_header || is_simple }
}

pub(super) fn render<'a>(renderer: &mut Renderer<'a>, table: &'a Element) {
    for caption in table.elements().filter(|element| element.name() == "caption") {
        renderer.paragraph(caption);
    }

    // A browser draws the head first and the foot last, wherever they are written.
    let mut groups: Vec<&Element> = table.elements().filter(|part| part.name() != "caption").collect();
    groups.sort_by_key(|group| (group.name() != "thead", group.name() == "tfoot"));
    let mut grid = Table::new(renderer.out.room());
    for group in &groups {
        add_rows(renderer, &mut grid, &group.named("tr"));
    }

    let first_row = groups.iter().find_map(|group| group.elements().next());
    let has_header = first_row.is_some_and(|row| cells(row).skip(1).all(|cell| cell.name() == "th"))
        || groups.first().is_some_and(|group| group.name() == "thead");
    renderer.out.end_paragraph();
    renderer.out.table(grid, if has_header { Header::FirstRow } else { Header::Absent });
    renderer.out.end_paragraph();
}

/// Adds the rows of one head, body or foot. No cell reaches beyond these.
fn add_rows<'a>(renderer: &Renderer<'a>, grid: &mut Table, rows: &[&'a Element]) {
    for (index, row) in rows.iter().enumerate() {
        for cell in cells(row) {
            if grid.is_full() {
                return grid.end_row();
            }
            let span = |name| cell.attribute(name).and_then(|count| count.trim().parse().ok()).unwrap_or(1_usize);
            let left = rows.len() - index;
            let rows = if span("rowspan") == 0 { left } else { span("rowspan").min(left) };

            let mut fragment = renderer.writing_to(renderer.out.cell());
            fragment.children(cell);
            grid.add(fragment.out.finish(), Extent { columns: span("colspan"), rows });
        }
        grid.end_row();
    }
}

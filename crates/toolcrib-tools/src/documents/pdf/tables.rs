//! Finds the tables on a page, and writes the page's lines.
//!
//! A PDF has no tables, only text at places. Lines are cut into cells at wide gaps and upright rules. Where several such
//! lines follow one another, the cells that lie under one another make columns, and a column in which a row has nothing
//! is an empty cell. All other lines are written as they were drawn.

use std::ops::Range;

use super::drawing::Drawing;
use super::geometry::Rect;
use super::line::{self, Cell, Glyph, Line};
use crate::markup::{Extent, Header, Table, Writer};

// Distances as a share of the font's size.
/// Text that jumps further up starts the page's next column, and not the row's next cell.
const MAX_ROW_HEIGHT: f64 = 10.0;
/// A wider gap ends a table.
const MAX_ROW_STEP: f64 = 4.0;
/// A line that is further than this from those above and below it is a heading, and no wrapped text.
const MAX_LEADING: f64 = 1.45;
/// A table without rules has a gap this wide somewhere. Justified text has none.
const TABLE_GAP: f64 = 2.5;
/// The most lines that a wrapped cell is taken to have.
const MAX_CELL_LINES: usize = 12;

/// The left and the right edge of a column.
pub(super) type Column = Range<f64>;

/// The cells that stand on one baseline, from left to right.
struct Row<'a> {
    height: f64,
    size: f64,
    cells: Vec<Cell<'a>>,
    /// The first line of its band.
    band: usize,
}

/// Lines that were drawn one after another and stand side by side, as the cells of a row with wrapped text do.
struct Band<'a> {
    lines: Range<usize>,
    /// From the top down. There are none if the text is not level.
    rows: Vec<Row<'a>>,
}

impl Band<'_> {
    fn has_several_cells(&self) -> bool {
        let cells = || self.rows.iter().flat_map(|row| &row.cells);
        cells().any(|cell| cells().any(|other| other.left >= cell.right))
    }
}

fn overlaps(cell: &Cell, column: &Column) -> bool {
    cell.left < column.end && column.start < cell.right
}

/// Writes `lines`. `last_columns` are those of the latest table, which may go on here without its header.
pub(super) fn write(lines: &[Line], drawing: &Drawing, last_columns: &mut Vec<Column>, out: &mut Writer) {
    let bands = bands(lines, drawing);
    let mut rest = bands.as_slice();
    while !rest.is_empty() {
        let (block, after) = rest.split_at(block_length(rest, drawing));
        let lines = &lines[block[0].lines.start..block[block.len() - 1].lines.end];
        let rows: Vec<&Row> = block.iter().flat_map(|band| &band.rows).collect();
        rest = after;

        if let Some(columns) = columns(&rows, drawing, last_columns) {
            if lines[0].starts_paragraph {
                out.end_paragraph();
            }
            out.table(table(&rows, &columns, drawing, out), Header::Unknown);
            *last_columns = columns;
            continue;
        }
        for line in lines {
            if line.starts_paragraph {
                out.end_paragraph()
            } else {
                out.end_line()
            }
            line::write(&line.glyphs, out);
        }
    }
}

fn bands<'a>(lines: &'a [Line], drawing: &Drawing) -> Vec<Band<'a>> {
    let mut bands: Vec<Band> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let cells = line.cells(drawing);
        let Some(height) = line.height.filter(|_| !cells.is_empty()) else {
            // A line of spaces is what some programs draw for an empty cell.
            match bands.last_mut().filter(|_| cells.is_empty()) {
                Some(band) => band.lines.end = index + 1,
                None => bands.push(Band { lines: index..index + 1, rows: Vec::new() }),
            }
            continue;
        };

        let size = line.size();
        let is_level_with = |row: &Row| (row.height - height).abs() < size / 2.0;
        let is_beside = |band: &mut Band| {
            let collides = |other: &Cell| cells.iter().any(|cell| overlaps(cell, &(other.left..other.right)));
            let rise = band.rows.last().map(|lowest| (height - lowest.height) / size);
            rise.is_some_and(|rise| (-0.7..MAX_ROW_HEIGHT).contains(&rise))
                && band.rows.len() <= MAX_CELL_LINES * 2
                && !band.rows.iter().filter(|row| is_level_with(row)).flat_map(|row| &row.cells).any(collides)
        };
        let mut band = Band { lines: index..index + 1, rows: Vec::new() };
        while let Some(earlier) = bands.pop_if(is_beside) {
            band.lines.start = earlier.lines.start;
            band.rows.extend(earlier.rows);
        }

        match band.rows.iter_mut().find(|row| is_level_with(row)) {
            Some(row) => {
                row.cells.extend(cells);
                row.cells.sort_by(|a, b| a.left.total_cmp(&b.left));
            }
            None => band.rows.push(Row { height, size, cells, band: 0 }),
        }
        band.rows.sort_by(|a, b| b.height.total_cmp(&a.height));
        for row in &mut band.rows {
            row.band = band.lines.start;
        }
        bands.push(band);
    }
    bands
}

/// How many of the first `bands` may be one table. At least 1.
fn block_length(bands: &[Band], drawing: &Drawing) -> usize {
    let widest = bands[0].rows.iter().max_by_key(|row| row.cells.len());
    let Some(mut widest) = widest.filter(|_| bands[0].has_several_cells()) else { return 1 };
    let mut length = 1;
    for (index, pair) in bands.windows(2).enumerate() {
        let (Some(above), Some(row)) = (pair[0].rows.last(), pair[1].rows.first()) else { break };
        let step = (above.height - row.height) / above.size.max(row.size);
        if !(0.0..MAX_ROW_STEP).contains(&step) || index > length + MAX_CELL_LINES {
            break;
        }
        if pair[1].has_several_cells() {
            widest = pair[1].rows.iter().fold(widest, |a, b| if b.cells.len() > a.cells.len() { b } else { a });
            length = index + 2;
            continue;
        }

        // One cell alone is a row only if it keeps to a column. At the left edge it may also be the text after the table.
        let cell = &row.cells[0];
        let is_in_frame = drawing.has_upright_rule(cell.right, f64::MAX, row.height + row.size / 4.0);
        let is_at_edge = cell.left <= widest.cells[0].right;
        let below = bands.get(index + 2).and_then(|band| band.rows.first());
        let stands_apart = step > MAX_LEADING && below.is_none_or(|it| row.height - it.height > MAX_LEADING * row.size);
        let is_wide = widest.cells.iter().filter(|other| overlaps(cell, &(other.left..other.right))).count() > 1;
        let is_outside = cell.right < widest.cells[0].left || step > MAX_LEADING * 1.5;
        if is_wide || (!is_in_frame && (is_outside || (is_at_edge && stands_apart))) {
            break;
        }
        if length == index + 1 && (!is_at_edge || is_in_frame) {
            length = index + 2;
        }
    }
    length
}

/// The columns of `rows`, from left to right, if they make a table. Two columns with no rule read as well without one.
fn columns(rows: &[&Row], drawing: &Drawing, last_columns: &[Column]) -> Option<Vec<Column>> {
    let cells = || rows.iter().flat_map(|row| &row.cells);
    let first = rows.first().filter(|row| rows.len() > 1 || row.cells.iter().any(Cell::is_figure))?;

    // The fullest rows go first, so that a cell which spans columns does not join them.
    let mut fullest_first = rows.to_vec();
    fullest_first.sort_by_key(|row| std::cmp::Reverse(row.cells.len()));
    let mut columns: Vec<Column> = Vec::new();
    for cell in fullest_first.iter().flat_map(|row| &row.cells) {
        let at = columns.partition_point(|column| column.end <= cell.left);
        match columns[at..].iter().take_while(|column| overlaps(cell, column)).count() {
            0 => columns.insert(at, cell.left..cell.right),
            1 => columns[at] = columns[at].start.min(cell.left)..columns[at].end.max(cell.right),
            _ => {}
        }
    }

    let is_ruled = |left: &Column, right: &Column| {
        drawing.has_upright_rule(left.end, right.start, first.height + first.size / 4.0)
    };
    let columns = join_headers_to_values(columns, rows, &is_ruled);
    let fits_last_table = cells().all(|cell| last_columns.iter().any(|column| lines_up(cell, column)));
    if columns.len() > 1 && columns.len() <= last_columns.len() && fits_last_table {
        return Some(last_columns.to_vec());
    }

    let has_rules = columns.windows(2).any(|pair| is_ruled(&pair[0], &pair[1]));
    let has_gap = |row: &&Row| row.cells.windows(2).any(|pair| pair[1].left - pair[0].right > TABLE_GAP * row.size);
    let is_spaced = columns.len() > 2 && rows.iter().any(has_gap) && is_regular(rows, &columns);
    (rows.len() > 1 && (has_rules || is_spaced)).then_some(columns)
}

/// Whether the two share their left edge, their right edge or their middle.
fn lines_up(cell: &Cell, other: &Column) -> bool {
    let (left, right) = (cell.left - other.start, cell.right - other.end);
    [left, right, left.midpoint(right)].iter().any(|offset| offset.abs() < 1.0)
}

/// Whether nearly every cell keeps to one column and lines up with it. The pieces of an equation do not.
fn is_regular(rows: &[&Row], columns: &[Column]) -> bool {
    let cells = || rows.iter().flat_map(|row| &row.cells);
    let is_in_place = |cell: &&Cell| {
        let mut overlapped = columns.iter().filter(|column| overlaps(cell, column));
        let is_bracket = cell.glyphs.iter().all(Glyph::is_tall);
        !is_bracket && overlapped.next().is_some_and(|column| lines_up(cell, column)) && overlapped.next().is_none()
    };
    // A cell that is alone in its column lines up with it by chance. A word in the first row may head an empty column.
    let is_heading = |cell: &Cell| !cell.is_figure() && cell.glyphs.len() > 2;
    let is_shared = |column: &&Column| {
        cells().filter(|cell| overlaps(cell, column)).count() > 1
            || (rows.len() > 2 && rows[0].cells.iter().any(|cell| overlaps(cell, column) && is_heading(cell)))
    };
    cells().filter(is_in_place).count() * 5 >= cells().count() * 4
        && columns.iter().filter(is_shared).count() * 3 >= columns.len() * 2
}

/// A header at the left of its column need not overlap the numbers at the right, so that each makes a column of its own.
/// Such halves are joined where they pair off without doubt.
fn join_headers_to_values(
    columns: Vec<Column>,
    rows: &[&Row],
    is_ruled: &dyn Fn(&Column, &Column) -> bool,
) -> Vec<Column> {
    let is_used =
        |column: &Column, rows: &[&Row]| rows.iter().flat_map(|row| &row.cells).any(|it| overlaps(it, column));
    let parts = |column: &Column| (is_used(column, &rows[..1]), is_used(column, &rows[1..]));
    let are_halves = |left: &Column, right: &Column| {
        let (has_header, has_values) = parts(left);
        has_header != has_values && parts(right) == (has_values, has_header) && !is_ruled(left, right)
    };

    let mut joined = Vec::new();
    for run in columns.chunk_by(are_halves) {
        match run.as_chunks() {
            (pairs, []) => joined.extend(pairs.iter().map(|[left, right]| left.start..right.end)),
            _ => joined.extend_from_slice(run),
        }
    }
    joined
}

fn table(rows: &[&Row], columns: &[Column], drawing: &Drawing, out: &Writer) -> Table {
    let mut table = Table::new(out.room());
    for (index, lines) in group_wrapped_lines(rows, drawing).into_iter().enumerate() {
        let mut texts: Vec<Writer> = columns.iter().map(|_| out.cell()).collect();
        let mut spans = vec![1; columns.len()];
        for row in lines {
            for cell in &row.cells {
                let at = columns.partition_point(|column| column.end <= cell.left).min(columns.len() - 1);
                // A heading over several columns is centred. Any other wide cell is a long text that runs over.
                let span = columns[at..].iter().take_while(|column| overlaps(cell, column)).count().max(1);
                let margins = (cell.left - columns[at].start, columns[at + span - 1].end - cell.right);
                if index == 0 && margins.0 > 1.0 && (margins.0 - margins.1).abs() < row.size * TABLE_GAP {
                    spans[at] = span;
                }
                line::write(cell.glyphs, &mut texts[at]);
                texts[at].words(" ");
            }
            texts.iter_mut().for_each(Writer::end_line);
        }

        let texts: Vec<String> = texts.into_iter().map(Writer::finish).collect();
        let mut at = 0;
        while at < texts.len() {
            let columns = 1 + texts[at + 1..at + spans[at]].iter().take_while(|text| text.is_empty()).count();
            table.add(texts[at].clone(), Extent { columns, rows: 1 });
            at += columns;
        }
        table.end_row();
    }
    table
}

/// Groups the lines of each row whose cells wrap: by the rules if every row seems to have one, and else by the bands.
/// In doubt a line stays a row of its own, which is still what a reader sees.
fn group_wrapped_lines<'r, 'a>(rows: &'r [&'r Row<'a>], drawing: &Drawing) -> Vec<&'r [&'r Row<'a>]> {
    let is_ruled = |above: &Row, below: &Row| {
        let cell = &below.cells[0];
        // An underline is nearer to its text than this.
        let top = above.height - above.size / 5.0;
        let between = Rect { left: cell.left, right: cell.right, bottom: below.height + below.size / 2.0, top };
        drawing.level_rules(between).next().is_some()
    };
    let rules = rows.windows(2).filter(|pair| is_ruled(pair[0], pair[1])).count();
    let bands = rows.chunk_by(|above, below| above.band == below.band).count();
    let goes_on = |above: &&Row, below: &&Row| {
        !is_ruled(above, below) && (rules >= 3 || (bands >= 3 && above.band == below.band))
    };

    // Figures on two lines belong to two rows.
    let is_one_row = |lines: &[&Row]| {
        lines.len() <= MAX_CELL_LINES && lines.iter().filter(|row| row.cells.iter().any(Cell::is_figure)).count() <= 1
    };
    let mut groups = Vec::new();
    for lines in rows.chunk_by(goes_on) {
        let is_whole = is_one_row(lines);
        for part in lines.chunk_by(|above, below| is_whole || above.band == below.band) {
            groups.extend(part.chunks(if is_one_row(part) { part.len() } else { 1 }));
        }
    }
    groups
}

//! `csv_read` on workbooks.

use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::documents::{ORDERS, workbook, workbook_of_sheet};
use toolcrib_testing::{Workspace, assert_contains};

fn read_cells(cells: &str, epoch_1904: bool) -> String {
    let workspace = Workspace::new();
    workspace.write("a.xlsx", workbook(cells, epoch_1904));
    workspace.tools().ok("csv_read", json!({"path": "a.xlsx", "header_row": 0, "query": "[][]"}))
}

#[test]
fn a_workbook_that_libreoffice_saved() {
    let workspace = Workspace::new();
    workspace.write("orders.xlsx", ORDERS);
    let tools = workspace.tools();
    let expected = r##"2 rows, columns ["id","zip","day","at","sum","note"]; sheet "Orders" (others: "Rates"); header_row 3, skipping 1 row above it: "Orders in January"
{"id":"007","zip":"02134","day":"2024-01-15","at":"09:30:00","sum":"0.3","note":"café & co\nsecond line"}
{"id":"12345678901234567890","zip":"","day":"2024-02-29T13:45:10","at":"","sum":"#DIV/0!","note":""}"##;
    assert_eq!(tools.ok("csv_read", json!({"path": "orders.xlsx"})), expected);
    for sheet in [json!("rates"), json!(2)] {
        let rates = tools.ok("csv_read", json!({"path": "orders.xlsx", "sheet": sheet}));
        assert_contains(&rates, "15% is 0.15\n{\"country\":\"NO\",\"rate\":\"0.25\"}");
    }
    let missing = tools.fails(ErrorCode::NotFound, "csv_read", json!({"path": "orders.xlsx", "sheet": "x"}));
    assert_contains(&missing, r#"["Orders","Rates"]"#);
}

#[test]
fn a_date_is_the_same_under_either_epoch() {
    for (serial, epoch_1904) in [(45306, false), (43844, true)] {
        let cells = format!(r#"<row><c s="1"><v>{serial}</v></c><c s="2"><v>1.5</v></c></row>"#);
        assert_contains(&read_cells(&cells, epoch_1904), r#"["2024-01-15","36:00:00"]"#);
    }
}

#[test]
fn a_formula_without_a_saved_value_is_shown_with_a_note() {
    let text =
        read_cells(r#"<row><c><f>1+1</f><v></v></c><c><f>2+2</f><v>4</v></c><c t="b"><v>1</v></c></row>"#, false);
    assert_contains(&text, r#"["=1+1",4,"TRUE"]"#);
    assert_contains(&text, "1 formula with no saved value");
}

#[test]
fn a_stray_cell_in_the_far_corner_is_read_without_filling_the_sheet() {
    let cells = r#"<row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>2</v></c></row>"#;
    assert_contains(&read_cells(cells, false), "[1,null,null,2]");
}

#[test]
fn codes_keep_their_zeros_and_a_time_gets_no_date() {
    let codes: String = (4..=7).map(|style| format!(r#"<c s="{style}"><v>7</v></c>"#)).collect();
    let text = read_cells(&format!(r#"<row><c s="3"><v>0.03125</v></c>{codes}</row>"#), false);
    assert_contains(&text, r#"["00:45:00","00007","007","ID-00.07",7]"#);
}

#[test]
fn a_number_too_long_for_a_sheet_gets_a_remark() {
    let rows = "<row><c><v>999999999999999</v></c></row><row><c><v>1234567890123456789</v></c><c><v>1e16</v></c></row>";
    assert_contains(&read_cells(rows, false), "1 row with a number of over 15 digits");
}

#[test]
fn currencies_and_units_are_named_with_their_cells() {
    let row =
        |style: u8| format!(r#"<row><c s="{style}"><v>5</v></c><c s="10"><v>1.5</v></c><c s="7"><v>2</v></c></row>"#);
    let text = read_cells(&[8, 9, 8].map(row).concat(), false);
    assert_contains(&text, "numbers are shown with kg in column B, $ in A1 A3, € in A2]");
    let text =
        read_cells(r#"<row><c s="9"><v>5</v></c><c s="11"><v>12000</v></c></row><row><c><v>3</v></c></row>"#, false);
    assert_contains(&text, "shown with K (scaled down there, in full here) in column B, € in A1]");
}

/// `rows` has `|` between cells and a line for each row.
fn read_sheet(rows: &str, after: &str, query: &str) -> String {
    let cell = |text: &str| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#);
    let row = |line: &str| format!("<row>{}</row>", line.split('|').map(cell).collect::<String>());
    let sheet = format!("<sheetData>{}</sheetData>{after}", rows.lines().map(row).collect::<String>());
    let workspace = Workspace::new();
    workspace.write("a.xlsx", workbook_of_sheet(&sheet, false));
    workspace.tools().ok("csv_read", json!({"path": "a.xlsx", "query": query}))
}

fn merged(blocks: &[&str]) -> String {
    format!(
        "<mergeCells>{}</mergeCells>",
        blocks.iter().map(|it| format!(r#"<mergeCell ref="{it}"/>"#)).collect::<String>()
    )
}

#[test]
fn a_merged_cell_gives_its_value_to_each_row_that_it_covers() {
    let text = read_sheet("Team|Name\nred|a\n|b\n|c", &merged(&["A2:A3"]), "map(.Team)");
    assert_contains(&text, r#"["red","red",""]"#);
    assert_contains(&text, "merged, so the value is repeated in each row: A2:A3");

    // A title across the table stays a title, and a record that is two rows high stays one record.
    let rows = "Staff||\nName|Room|Team\na|1|red\nb|2|\nc|3|blue\n||";
    let text = read_sheet(rows, &merged(&["A1:C1", "C3:C4", "A5:A6", "B5:B6", "C5:C6"]), "map(.Name + .Team)");
    assert_contains(&text, r#"["ared","bred","cblue"]"#);
}

#[test]
fn cells_that_are_hidden_struck_out_or_linked_are_named() {
    let sheet = r#"<cols><col min="2" max="3" hidden="1"/></cols><sheetData><row><c><v>1</v></c><c s="12"><v>40</v></c></row>
        <row hidden="1"><c><v>2</v></c></row><row hidden="true"><c><v>3</v></c></row></sheetData>
        <hyperlinks><hyperlink ref="A1"/></hyperlinks>"#;
    let workspace = Workspace::new();
    workspace.write("a.xlsx", workbook_of_sheet(sheet, false));
    let text = workspace.tools().ok("csv_read", json!({"path": "a.xlsx", "header_row": 0}));
    for remark in ["struck out are included: B1", "hides are included: 2-3", "hides are included: B-C", "not read: A1"]
    {
        assert_contains(&text, remark);
    }
}

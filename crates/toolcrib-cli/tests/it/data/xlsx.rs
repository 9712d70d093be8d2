//! `csv_read` on workbooks.

use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::documents::{ORDERS, workbook};

use crate::support::{Workspace, assert_contains};

#[test]
fn a_zip_bomb_or_a_damaged_workbook_costs_one_call() {
    let workspace = Workspace::new();
    workspace.write("bomb.xlsx", workbook(&" ".repeat(40 << 20), false));
    workspace.write("cut.xlsx", &ORDERS[..ORDERS.len() / 2]);
    workspace.write("old.xls", b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1");
    workspace.write("orders.xlsx", ORDERS);
    let mut server = workspace.serve(&[]);
    assert_contains(&server.fails(ErrorCode::TooLarge, "csv_read", json!({"path": "bomb.xlsx"})), "zip bomb");
    server.fails(ErrorCode::BadDocument, "csv_read", json!({"path": "cut.xlsx"}));
    server.fails(ErrorCode::BadDocument, "csv_read", json!({"path": "old.xls"}));
    assert_contains(&server.ok("csv_read", json!({"path": "orders.xlsx"})), "2 rows");
}

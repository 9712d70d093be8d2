use serde_json::json;
use toolcrib::ErrorCode;

use crate::support::Workspace;

#[test]
fn runaway_expressions_are_refused_and_the_next_call_works() {
    let workspace = Workspace::new();
    let mut server = workspace.serve(&[]);
    let nested = ["(", "-", "abs(", "2^"].map(|opening| opening.repeat(100_000) + "1");
    let huge = ["9^9^9^9", "1<<(10^9)", "(10^9)!", "1e999999999", "exp(10^50)", "comb(10^9, 10^8)", "round(1, 10^9)"];
    for expression in nested.iter().map(String::as_str).chain(huge) {
        server.fails(ErrorCode::TooLarge, "calculator", json!({"expression": expression}));
    }
    assert_eq!(server.ok("calculator", json!({"expression": vec!["1"; 10_000].join("+")})), "10000");
}

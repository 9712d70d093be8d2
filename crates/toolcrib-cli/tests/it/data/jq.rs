//! jq filters, against the `jq` program.

use crate::support::{Ran, Workspace, assert_contains};

#[test]
fn a_filter_sees_no_environment_and_no_files() {
    let workspace = Workspace::with(&[("decoy.json", "\"decoy\"")]);
    let call = |query: &str| {
        let mut command = workspace.command(&["call", "json_query", "content=1", &format!("query={query}")]);
        Ran::of(command.env("DECOY", "decoy"))
    };
    assert_eq!(call(". | env").ok(), "{}\n");
    for query in [". | $ENV", ". | input", r#"import "decoy" as $d; $d"#] {
        assert_contains(&call(query).stderr, "error[bad_query]");
    }
}

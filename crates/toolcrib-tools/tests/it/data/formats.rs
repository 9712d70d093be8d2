//! JSON, YAML and TOML as people really save them.

use serde_json::{Value, json};
use toolcrib::ErrorCode;
use toolcrib_testing::{Workspace, assert_contains};

#[track_caller]
fn query(name: &str, content: impl AsRef<[u8]>, query: &str) -> String {
    let workspace = Workspace::new();
    workspace.write(name, content);
    workspace.tools().ok(tool_for(name), json!({"path": name, "query": query}))
}

fn tool_for(name: &str) -> &'static str {
    match name.rsplit('.').next().unwrap() {
        "yaml" => "yaml_query",
        "toml" | "lock" => "toml_query",
        _ => "json_query",
    }
}

#[test]
fn a_package_lock() {
    let lock = r#"{"lockfileVersion": 3, "packages": {"": {"name": "app"},
        "node_modules/@types/node": {"version": "20.10.0", "resolved": "https:\/\/example.com\/node.tgz"}}}"#;
    let node = query("package-lock.json", lock, "packages.node_modules/@types/node");
    assert_eq!(node, r#"{"version":"20.10.0","resolved":"https://example.com/node.tgz"}"#);
    assert_eq!(query("package-lock.json", lock, r#"packages[""].name"#), r#""app""#);
}

#[test]
fn this_workspaces_cargo_lock() {
    let lock = include_str!("../../../../../Cargo.lock");
    let names: Vec<&str> = lock.lines().filter_map(|line| line.strip_prefix("name = ")).collect();
    assert_eq!(query("Cargo.lock", lock, "package[].name"), format!("[{}]", names.join(",")));
}

#[test]
fn a_tsconfig_with_comments() {
    let config =
        "// build\n{\n  \"paths\": {\"@/*\": [\"src/*\",], /* \"a\": 1 */}, // why\n  \"url\": \"http://x\",\n}\n";
    assert_eq!(query("tsconfig.json", config, "."), r#"{"paths":{"@/*":["src/*"]},"url":"http://x"}"#);
}

#[test]
fn json_lines_form_an_array_however_many_there_are() {
    assert_eq!(query("a.jsonl", "{\"a\":1}\r\n\r\n{\"a\":2}\r\n", "[].a"), "[1,2]");
    assert_eq!(query("a.jsonl", "{\"a\":1}\n", "[].a"), "[1]");
    assert_eq!(query("a.jsonl", "", "."), "[]");
    assert_eq!(query("a.log", "1\n2\n", "."), "[1,2]\n[2 values, read as one array]");
}

#[test]
fn what_json_cannot_say_plainly_gets_a_note() {
    let repeated = query("a.json", "{\"a\": 1, \"b\": {\"a\": 0},\n\"\\u0061\": 2}", "a");
    assert_eq!(repeated, "2\n[line 2: the key \"a\" is repeated; a query sees only its last value]");
    assert_contains(&query("a.json", "[NaN, -Infinity]", "."), "[\"NaN\",\"-Infinity\"]\n[line 1: JSON has no NaN");
}

#[test]
fn a_github_workflow() {
    let workflow = "on:\n  push:\njobs:\n  test:\n    python: [3.9, 3.10]\n    if: ${{ !cancelled() }}\n    run: |\n      a\n      b\n";
    let expected =
        r#"{"on":{"push":null},"jobs":{"test":{"python":[3.9,3.10],"if":"${{ !cancelled() }}","run":"a\nb\n"}}}"#;
    assert_eq!(query("ci.yaml", workflow, "."), expected);
}

#[test]
fn lines_between_brackets_need_no_indentation() {
    let matrix = "jobs:\n  os: [\n    a,\n  ]\n  env: {\n  k: \"v\",\n  l: w\n  }\n  run: |\n    [\n    ]\n";
    assert_eq!(query("ci.yaml", matrix, "jobs"), r#"{"os":["a"],"env":{"k":"v","l":"w"},"run":"[\n]\n"}"#);
}

#[test]
fn lines_between_quotes_need_no_indentation() {
    let text = "é:\n  é: 'it''s\n\n'\n  b: \"x \\\" y\n  z\" # note\nc: 1\n";
    for text in [text.to_owned(), text.replace('\n', "\r\n")] {
        assert_eq!(query("a.yaml", text, "."), r#"{"é":{"é":"it's\n","b":"x \" y z"},"c":1}"#);
    }
    let unclosed = json!({"content": "a: \"x\nb: \"y\"\n"});
    let error = Workspace::new().tools().fails(ErrorCode::BadYaml, "yaml_query", unclosed);
    assert_contains(&error, "line 1, column 4: this quote is not closed");
}

#[test]
fn a_kubernetes_manifest() {
    let manifest = "---\n# only a comment\n---\nkind: Service\n---\nkind: Deployment\nspec: {replicas: 2}\n---\n";
    assert_eq!(query("k.yaml", manifest, "[].kind"), "[\"Service\",\"Deployment\"]\n[2 documents, read as one array]");
    assert!(query("k.yaml", manifest, r#".[] | select(.kind == "Deployment").spec.replicas"#).starts_with("2\n"));
}

#[test]
fn a_cloudformation_template() {
    let template = "Version: 2010-09-09\nA: !Ref Bucket\nB: !Join [\"\", [!GetAZs , 1]]\nC: !Map\n  k: !!str 1\nD: !!binary aGk=\n";
    let expected = r#"{"Version":"2010-09-09","A":{"!Ref":"Bucket"},"B":{"!Join":["",[{"!GetAZs":null},1]]},"C":{"!Map":{"k":"1"}},"D":{"!!binary":"aGk="}}"#;
    assert_eq!(query("stack.yaml", template, "."), expected);
}

#[test]
fn a_compose_file_with_merge_keys() {
    let compose = "x-a: &a {restart: no, user: a}\nx-b: &b {user: b, init: true}\nservices:\n  web:\n    restart: always\n    \
        <<: [*a, *b]\n    ports: [22:22]\n  db: *a\n";
    let expected =
        r#"{"web":{"restart":"always","user":"a","init":true,"ports":["22:22"]},"db":{"restart":"no","user":"a"}}"#;
    assert_eq!(query("compose.yaml", compose, "services"), expected);
}

#[test]
fn yaml_scalars_stay_as_they_were_written() {
    let scalars = "[NO, on, 007, 010, 0x1F, +4930123, 1_000, 1.10, 12345678901234567890, 2024-01-15, ~, TRUE, '1', {1.0: a, null: b}]";
    let expected = r#"["NO","on","007","010","0x1F","+4930123","1_000",1.10,12345678901234567890,"2024-01-15",null,true,"1",{"1.0":"a","null":"b"}]"#;
    assert_eq!(query("a.yaml", scalars, "."), expected);
    assert_contains(
        &query("a.yaml", "a: 1\nimage: {{ .Values.image }}\n", "."),
        "line 2: a key is itself a collection",
    );
}

#[test]
fn a_big_file_may_use_an_alias_many_times() {
    let text = format!("base: &base {{a: 1}}\nall:\n{}", "- <<: *base\n".repeat(20_000));
    assert_eq!(query("a.yaml", text, "all[19999].a"), "1");
}

#[test]
fn toml_keeps_order_digits_and_dates() {
    let text =
        "z = 1_000\nf = +1.10\nh = 0xff\nn = -inf\nd = 1979-05-27 07:32:00.50Z\n[t.u]\n[s]\n[t]\nk = 'a\\b'\n[[r]]\n";
    let expected = r#"{"z":1000,"f":1.10,"h":255,"n":"-inf","d":"1979-05-27 07:32:00.50Z","t":{"u":{},"k":"a\\b"},"s":{},"r":[{}]}"#;
    assert_eq!(query("a.toml", text, "."), expected);
}

#[test]
fn encodings_line_ends_and_fences_do_not_change_the_result() {
    for (name, text) in
        [("a.json", "{\n\"k\": \"café\"\n}\n"), ("a.yaml", "j: 1\nk: café\n"), ("a.toml", "j = 1\nk = 'café'\n")]
    {
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [format!("\u{feff}{text}").into_bytes(), text.replace('\n', "\r\n").into_bytes(), utf16] {
            assert_eq!(query(name, bytes, "k"), "\"café\"", "{name}");
        }
        assert!(query(name, encoding_rs::WINDOWS_1252.encode(text).0, "k").starts_with("\"café\"\n[not UTF-8"));
        assert!(query(name, format!("```x\n{text}```\n"), "k").starts_with("\"café\"\n[the Markdown code fence"));
    }
}

#[test]
fn a_broken_file_gets_its_code_line_and_column() {
    use ErrorCode::{BadJson, BadToml, BadYaml};
    let tools = Workspace::new().tools();
    for (code, content, expected) in [
        (BadJson, "{\n \"é\": 1 \"b\": 2}", "line 2, column 9: expected `,` or `}`"),
        (BadJson, "{\"a\": [1, 2", "cut short"),
        (BadJson, "{'a': 1}", "double quotes"),
        (BadJson, "[007]", "leading zero"),
        (BadJson, "[\"C:\\Users\"]", "column 5: unknown escape"),
        (BadJson, "{}\n{\"a\" 1}\n", "line 2, column 6"),
        (BadJson, "[1,,2]", "column 4"),
        (BadJson, " ", "empty"),
        (BadYaml, "é: 1\nb: c: d\n", "line 2, column 5"),
        (BadYaml, "a: 1\na: 2\n", "line 2, column 1: the key \"a\" is repeated"),
        (BadYaml, "a: 1\n\0b: 2\n", "NUL"),
        (BadYaml, "a: [1,\nb: 2\nc: 3\n", "line 2"),
        (BadYaml, "a: &a [*a]\n", "alias"),
        (BadYaml, "a:\u{a0}1\nb: 2\n", "no-break space"),
        (BadToml, "a = 1\nb = nope\n", "line 2, column 5"),
        (BadToml, "a = 1\na = 2\n", "line 2, column 1"),
        (BadToml, "a\u{a0}= 1\n", "no-break space"),
    ] {
        let tool = code.as_str().replace("bad_", "") + "_query";
        assert_contains(&tools.fails(code, &tool, json!({"content": content})), expected);
    }
}

#[test]
fn any_json_value_comes_back_the_same_from_json_and_yaml() {
    use proptest::prelude::*;
    let leaf = prop_oneof![
        any::<i64>().prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
        "[ -~é\n\t]{0,6}".prop_map(Value::from)
    ];
    let values = leaf.prop_recursive(4, 30, 5, |inner| {
        let object = prop::collection::btree_map("[a-c\"\\\\:,}]{0,3}", inner.clone(), 0..5);
        prop_oneof![prop::collection::vec(inner, 0..5).prop_map(Value::from), object.prop_map(Value::from_iter)]
    });
    let tools = Workspace::new().tools();
    let outcome = toolcrib_testing::seeded(200).run(&values, |value| {
        let content = format!("{:#}", json!({"before": value, "wanted": [value]}));
        for tool in ["json_query", "yaml_query"] {
            prop_assert_eq!(tools.ok(tool, json!({"content": content, "query": "wanted[-1]"})), value.to_string());
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_cut_line_costs_only_its_own_record() {
    let ask = |name: &str, text: &str| {
        let workspace = Workspace::with(&[(name, text)]);
        workspace.tools().call("json_query", json!({"path": name, "query": "[].n"})).map(|it| it.text().to_owned())
    };
    for (name, text, line) in [
        ("a.jsonl", "{\"n\":1}\n{\"n\":2}\n{\"n\":", 3),
        ("a.jsonl", "{\"n\":1}\r\n{\"n\":2}\r\n{\"n\":\"te", 3),
        ("a.jsonl", "{\"n\":1}\n{\"n\":\n{\"n\":2}\n", 2),
        ("a.ndjson", "n\":0}\n{\"n\":1}\n{\"n\":2}\n", 1),
        ("a.log", "{\"n\":1}\n{\"n\":2}\n{\"n\":", 3),
    ] {
        let answer = ask(name, text).unwrap();
        let expected = format!("[1,2]\n[1 cut or damaged line left out, the first on line {line}:");
        assert!(answer.starts_with(&expected), "{answer}");
    }
    for (name, text) in [("a.jsonl", "{\"n\":"), ("a.json", "[\n{\"n\":1}\n{\"n\":2}\n]")] {
        assert_eq!(ask(name, text).unwrap_err().code(), toolcrib::ErrorCode::BadJson);
    }
}

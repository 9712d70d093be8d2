//! `csv_read` on delimited text.

use serde_json::{Value, json};
use toolcrib::ErrorCode;
use toolcrib_testing::{Workspace, assert_contains};

const CLEAN: &str = "id,name,amount\n007,Zoë Müller,1.50\n12345678901234567890,NO,-5\n";
const ROWS: &str = r#"{"id":"007","name":"Zoë Müller","amount":"1.50"}
{"id":"12345678901234567890","name":"NO","amount":"-5"}"#;

fn call(content: impl AsRef<[u8]>, mut arguments: Value) -> toolcrib::Result<String> {
    let workspace = Workspace::new();
    workspace.write("t.csv", content);
    arguments["path"] = "t.csv".into();
    workspace.tools().call("csv_read", arguments).map(|output| output.text().to_owned())
}

/// The first line, and the rows.
#[track_caller]
fn read(content: impl AsRef<[u8]>) -> (String, String) {
    let text = call(content, json!({})).unwrap();
    let (first, rows) = text.split_once('\n').unwrap_or((&text, ""));
    (first.to_owned(), rows.to_owned())
}

#[test]
fn harmless_differences_give_the_very_same_result() {
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    let texts = [
        CLEAN.to_owned(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replacen('\n', "\r\n", 1),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\n  \n\n"),
        CLEAN.replace('\n', ",\n"),
        format!("{CLEAN},,\n,,\n"),
        CLEAN.replace("id,name,", "id ,name ,"),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let expected = (r#"2 rows, columns ["id","name","amount"]"#.to_owned(), ROWS.to_owned());
        assert_eq!(read(&bytes), expected, "{}", bytes.escape_ascii());
    }
}

#[test]
fn what_had_to_be_chosen_is_said() {
    for (content, remark) in [
        (CLEAN.replace(',', ";"), r#"delimiter ";""#),
        (CLEAN.replace(',', "\t"), r#"delimiter "\t""#),
        (CLEAN.replace(',', "|"), r#"delimiter "|""#),
        (CLEAN.replace(',', ", "), "the space after each delimiter"),
        (format!("sep=:\n{}", CLEAN.replace(',', ":")), "line 1 (sep=:) is not data"),
        (format!("```csv\n{CLEAN}```\n"), "is not data"),
        (format!("Report,,\n,,\n{CLEAN}"), r#"header_row 3, skipping 1 row above it: "Report""#),
        (format!("Report, May\n\n{}", CLEAN.replace(',', ";")), "header_row 3"),
        (format!("# From: a, b\n# On: 2024\n{CLEAN}"), "header_row 3, skipping 2 rows"),
        (format!("Account,12\nOwner,me\n\n{CLEAN}"), "header_row 4"),
        (CLEAN.replace("1.50\n", "1.50\n,,\n"), "1 empty row skipped"),
    ] {
        let (first, rows) = read(&content);
        assert_eq!(rows, ROWS, "{content}");
        assert_contains(&first, remark);
    }
    let (first, rows) = read(encoding_rs::WINDOWS_1252.encode(CLEAN).0);
    assert_eq!(rows, ROWS);
    assert_contains(&first, "windows-1252");
    assert_contains(&read(format!("{CLEAN}Total,,9\n")).0, "the last row looks like a total");
    assert_contains(&read(CLEAN.replace("amount\n", "amount\n,,$\n")).0, "(line 2) may be units");
    assert_contains(&read("1,2\n3,4\n").0, "header_row 0");
    assert_contains(&read("a,b;c\nd,e;f\n").0, "both");
}

#[test]
fn no_cell_is_lost_or_changed() {
    for (content, expected) in [
        ("a,a,,a_2\n1,2,3,4\n", r#"{"a":"1","a_2_":"2","column_3":"3","a_2":"4"}"#),
        ("name,,name,\nw,x,y,z\n", r#"{"name":"w","column_2":"x","name_2":"y","column_4":"z"}"#),
        (",v\nx,y\n", r#"{"column_1":"x","v":"y"}"#),
        ("a,b\n\"x,\"\"y\"\"\r\nz\", padded \n", r#"{"a":"x,\"y\"\r\nz","b":" padded "}"#),
        ("a,b\n5\" disk,\"Big\" Joe\n", r#"{"a":"5\" disk","b":"\"Big\" Joe"}"#),
        ("a\tb\n\"open\tx\n", r#"{"a":"\"open","b":"x"}"#),
        ("a;b\n1,5;2,25\n", r#"{"a":"1,5","b":"2,25"}"#),
        ("amount\n1,5\n2,5\n", "{\"amount\":\"1,5\"}\n{\"amount\":\"2,5\"}"),
        ("a,b\nx|y|z,p;q\n", r#"{"a":"x|y|z","b":"p;q"}"#),
        ("name,number\nfixed width\0,#1\n", r##"{"name":"fixed width\u0000","number":"#1"}"##),
    ] {
        assert_eq!(read(content).1, expected, "{content}");
    }
    let (first, rows) = read("a,b\n1\n2,3,4\n5,6\n");
    assert!(
        rows.starts_with("{\"a\":\"1\",\"b\":\"\",\"column_3\":\"\"}\n{\"a\":\"2\",\"b\":\"3\",\"column_3\":\"4\"}")
    );
    assert_contains(&first, "1 row with more cells than the header (kept as column_N), the first on line 3");
    assert_contains(&first, "1 row with fewer cells");
    assert_eq!(read("").0, "0 rows, columns []");
    assert_eq!(read("a,b\n").0, r#"0 rows, columns ["a","b"]"#);
}

#[test]
fn a_broken_quote_is_an_error_with_its_place() {
    for (content, place) in [
        ("a,b\n\"1\n2\",3\n4,\"open\n5,6\n".to_owned(), "line 4, column 3"),
        ("a,b\n1,\"open\n2,\"x\"\n".to_owned(), "line 2, column 3"),
        ("a,b\n1,\"x \\\"y\\\" z\"\n".to_owned(), "line 2, column 3"),
        (format!("a,b\n1,\"{}", "2,3\n".repeat(2_000_000)), "not closed in 4 MiB"),
        ("x".repeat(6 << 20), "longer than 4 MiB"),
    ] {
        let error = call(content, json!({})).unwrap_err();
        assert_eq!(error.code(), ErrorCode::BadCsv);
        assert_contains(error.message(), place);
    }
    assert_eq!(call(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\x01", json!({})).unwrap_err().code(), ErrorCode::BinaryFile);
}

#[test]
fn arguments_select_and_settle() {
    let with = |arguments| call(CLEAN, arguments).unwrap();
    let first = "2 rows, columns [\"amount\",\"id\"]; truncated to rows 1-1, next: offset 1\n{\"amount\":\"1.50\",\"id\":\"007\"}";
    assert_eq!(with(json!({"columns": ["Amount", "id"], "limit": 1})), first);
    assert!(with(json!({"columns": "name", "offset": 1})).ends_with("showing rows 2-2\n{\"name\":\"NO\"}"));
    assert_contains(&with(json!({"offset": 9})), "past the end");
    assert_contains(&with(json!({"header_row": 0})), "\n{\"column_1\":\"id\",");
    assert_contains(&with(json!({"header_row": 2})), "1 row, columns [\"007\",");
    assert_contains(&with(json!({"delimiter": ";"})), "[\"id,name,amount\"]");
    assert_contains(&with(json!({"encoding": "latin1"})), "ZoÃ«");
    assert_contains(call(CLEAN, json!({"columns": ["nmae"]})).unwrap_err().message(), "Did you mean `name`?");
    for bad in [json!({"header_row": 9}), json!({"delimiter": "ab"})] {
        assert_eq!(call(CLEAN, bad).unwrap_err().code(), ErrorCode::BadArguments);
    }
}

#[test]
fn a_query_sees_every_row() {
    let table: String =
        std::iter::once("n,odd\n".into()).chain((1..=500).map(|n| format!("{n},{}\n", n % 2))).collect();
    let with = |arguments| call(&table, arguments).unwrap();
    assert_eq!(with(json!({"query": "map(.n | tonumber) | add"})), "125250");
    assert_eq!(with(json!({"query": "length"})), "500");
    assert_eq!(with(json!({"query": "map(select(.n > 499)) | length"})), "1");
    assert_eq!(with(json!({"query": "group_by(.odd) | map(length)"})), "[250,250]");
    assert_eq!(with(json!({"query": "[].n", "offset": 498, "limit": 1})), "[499]\n[1 of 500 results, from offset 498]");
}

#[test]
fn a_file_past_max_file_bytes_streams_with_nothing_torn_between_pieces() {
    // Rows of an odd length put quotes, characters and line ends across the edges of the pieces.
    let row = format!("\"{}\r\n\"\"\",xyz\r\n", "語".repeat(33));
    let workspace = Workspace::with(&[("t.csv", &format!("a,b\r\n{}end,\"\r\n", row.repeat(40_000)))]);
    let tools = workspace.tools_with(json!({"max_file_bytes": "1m", "max_output_tokens": 0}));
    assert_contains(&tools.fails(ErrorCode::BadCsv, "csv_read", json!({"path": "t.csv"})), "line 80002, column 5");
    workspace.write("t.csv", format!("a,b\r\n{}", row.repeat(40_000)));
    let text = tools.ok("csv_read", json!({"path": "t.csv", "limit": 40_000}));
    let expected = json!({"a": "語".repeat(33) + "\r\n\"", "b": "xyz"}).to_string();
    assert_eq!(text.lines().filter(|line| *line == expected).count(), 40_000);
    tools.fails(ErrorCode::TooLarge, "csv_read", json!({"path": "t.csv", "query": "length"}));
}

#[test]
fn a_legacy_encoding_that_shows_only_late_is_found() {
    let content =
        [b"a,b\n".as_slice(), &b"plain text,of some length\n".repeat(50_000), b"caf\xE9 cr\xE8me,x\n"].concat();
    assert_contains(&call(content, json!({"offset": 50_000})).unwrap(), "café crème");
}

#[test]
fn a_filter_that_would_mislead_gets_a_remark() {
    let table = "name,age,first-day,unit price\na,9,2024-01-02,\"1,200\"\nb,10,2023-05-06,3\n";
    let ask = |query: &str| call(table, json!({"query": query}));
    for (query, remark) in [
        (r#"max_by(.["unit price"])"#, r#"`unit price` is text, because of values such as "1,200""#),
        ("map(.age | length)", "`tostring | length` counts characters"),
        (r#"map(select(.Name == "a")) | length"#, "there is no column `Name`"),
        ("group_by(.city) | length", r#"The columns: ["name","age","#),
    ] {
        assert_contains(&ask(query).unwrap(), remark);
    }
    for query in [
        "map(select((.age | tonumber) > 9.5))",
        "map(.age |= tonumber) | sort_by(.age)",
        r#"max_by(."first-day")"#,
        "[].first-day",
        "group_by(.name) | map({n: length}) | map(select(.n > 0))",
        r#"map(select(.name == "a.example"))"#,
        ".[0] | to_entries | map(.key)",
    ] {
        let answer = ask(query).unwrap();
        assert!(!answer.contains("\n["), "{query}: {answer}");
    }
    let error = ask(r#"map(."unit price" | tonumber) | add"#).unwrap_err();
    assert_contains(error.message(), "gsub");
    assert!(!error.message().contains("tonumber?"), "skipping the cell would give a wrong total");
    assert_contains(ask(r#"select(.name == "a")"#).unwrap_err().message(), "use map(");
}

#[test]
fn rows_that_may_not_be_what_they_seem_are_pointed_out() {
    assert_contains(&read("a,b\n1,2\na,b\n3,4\n").0, "the header's names again (kept as data), the first on line 3");
    assert_contains(&read("a\tb\nx\t\"\ny\t\"\n").0, "stray quotes may have joined rows");
    assert_eq!(read(format!("{CLEAN}\x1a")), read(CLEAN));
}

#[test]
fn columns_may_come_as_one_text() {
    assert_contains(&call(CLEAN, json!({"columns": "amount, id"})).unwrap(), r#"columns ["amount","id"]"#);
    assert_contains(&call("a,b,\"a,b\"\n", json!({"columns": "a,b"})).unwrap(), r#"columns ["a,b"]"#);
}

#[test]
fn a_query_sees_a_column_of_numbers_as_numbers() {
    let ask = |query: &str| call("item,price\na,9\nb,10\nc,100\n", json!({"query": query})).unwrap();
    assert_eq!(ask("map(.price) | sort"), "[9,10,100]");
    assert_eq!(ask("map(.price) | max"), "100");
    assert_eq!(ask(".[] | .price as $p | select($p > 50)"), r#"{"item":"c","price":100}"#);
    assert_eq!(ask("map(.price) | add"), "119");

    // A filter that takes the cells for text still finds them.
    for test in [r#". == "100""#, r#"IN("100", "7")"#, r#"endswith("00")"#, r#"test("^1..")"#, r#". > "50""#] {
        assert_eq!(ask(&format!(".[] | select(.price | {test}) | .item")), r#""c""#, "{test}");
    }
}

#[test]
fn only_a_column_whose_every_value_is_a_number_becomes_numbers() {
    for (cells, expected) in [
        ("1.50| -2 |.5|1e3|−4", "[1.50,-2,0.5,1e3,-4]"),
        ("1,200.5|3", "[1200.5,3]"),
        ("1.200,5|3,25", "[1200.5,3.25]\n[`v` was read with decimal commas]"),
        ("1.200|950", "[1.200,950]\n[`v` was read with decimal points, so 1.200 is not 1200]"),
        ("3.1|3.9|3.10", r#"["3.1","3.9","3.10"]"#),
        ("5||n/a", "[5,null,null]\n[`v` has no value (null) in 2 rows]"),
        ("02134|90210", r#"["02134","90210"]"#),
        ("12345678901234567890|1", r#"["12345678901234567890","1"]"#),
        ("+4930123|+4940123", r#"["+4930123","+4940123"]"#),
        ("1,200|3", r#"["1,200","3"]"#),
        ("12E3|14E1", r#"["12E3","14E1"]"#),
        ("1.2.3|1.2", r#"["1.2.3","1.2"]"#),
        ("NA|None", r#"["NA","None"]"#),
    ] {
        let table: String = cells.split('|').map(|cell| format!("x,\"{cell}\"\n")).collect();
        assert_eq!(call(format!("k,v\n{table}"), json!({"query": "[].v"})).unwrap(), expected);
    }
}

#[test]
fn a_cell_that_is_no_number_never_passes_a_comparison_with_one() {
    let ask = |query: &str| call("k,gaps,words,zip\na,9,9,007\nb,,soon,12\nc,100,100,9\n", json!({"query": query}));
    for (query, expected) in [
        ("map(select(.gaps < 50).k)", r#"["a"]"#),
        (r#"map(select(.gaps == "").k)"#, r#"["b"]"#),
        ("map(.gaps) | min", "9"),
        ("min_by(.gaps).k", r#""a""#),
        ("map(select(.zip >= 9).k)", r#"["b","c"]"#),
        (r#"map(select(.zip > "10").k)"#, r#"["b"]"#),
        ("map(select(.zip != 12).k)", r#"["a","c"]"#),
    ] {
        assert_eq!(ask(query).unwrap().lines().next(), Some(expected), "{query}");
    }
    assert_contains(ask("map(select(.words > 50))").unwrap_err().message(), r#""soon" cannot be compared"#);
    assert_contains(&ask("map(.words) | max").unwrap(), r#"`words` is text, because of values such as "soon""#);
}

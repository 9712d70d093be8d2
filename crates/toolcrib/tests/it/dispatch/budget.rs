use proptest::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolcrib::{ErrorCode, Output, Tokenizer, Tool};
use toolcrib_testing::{Tools, Workspace, assert_contains, seeded};

#[derive(Deserialize, JsonSchema)]
struct Say {
    text: String,
    manner: String,
}

fn speaking(workspace: &Workspace, budget: usize) -> Tools {
    let say = Tool::from_fn("say", |Say { text, manner }, (): ()| async move {
        match manner.as_str() {
            "error" => Err(ErrorCode::ToolFailed.with(text)),
            "ends" => Ok(Output::new(text).keep_ends()),
            "note" => Ok(Output::new("short").note(text)),
            _ => Ok(Output::new(text).note("a note")),
        }
    });
    Tools::new(workspace.builder().set("max_output_tokens", budget).tool(say))
}

/// Splits a cut result at its marker, into what was shown before it and the call that goes on.
fn split_at_marker(text: &str) -> (&str, Option<(&str, Value)>) {
    let Some((shown, marker)) = text.rsplit_once("[truncated: ") else { return (text, None) };
    let (tool, arguments) = marker.split_once("Next: ").unwrap().1.split_once(' ').unwrap();
    (shown, Some((tool, arguments[..=arguments.find('}').unwrap()].parse().unwrap())))
}

#[test]
fn no_result_exceeds_the_budget() {
    let workspace = Workspace::new();
    let tokenizer = workspace.tokenizer();
    let piece =
        proptest::sample::select(&["word ", "\n", "語", "🦀", "    ", "x7Qz", "<|endoftext|>", "e\u{301}", "\r\n"][..]);
    let text = proptest::collection::vec((piece, prop_oneof![1..4usize, 1..400usize]), 0..40);
    let strategy = (prop_oneof![20..80usize, 80..600usize], text);
    let outcome = seeded(60).run(&strategy, |(budget, pieces)| {
        let text: String = pieces.into_iter().map(|(piece, times)| piece.repeat(times)).collect();
        workspace.write("f", &text);
        let tools = speaking(&workspace, budget);
        let spoken = ["plain", "error", "ends", "note"].map(|manner| ("say", json!({"text": text, "manner": manner})));
        let others = [
            ("read_file", json!({"path": "f"})),
            ("grep_files", json!({"pattern": "."})),
            ("read_file", json!({"path": text})),
        ];
        for (tool, arguments) in spoken.into_iter().chain(others) {
            let shown =
                tools.call(tool, arguments).map_or_else(|error| error.to_string(), |output| output.text().to_owned());
            prop_assert!(tokenizer.count(&shown) <= budget, "{tool} gave {} tokens: {shown}", tokenizer.count(&shown));
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn following_the_markers_gives_everything_once() {
    let text: String = (1..=300).map(|number| format!("line {number} of the text, 語\n")).collect();
    let workspace = Workspace::with(&[("f", &text)]);
    let (tools, tokenizer) = (speaking(&workspace, 400), workspace.tokenizer());
    let numbered: String = (1..).zip(text.lines()).map(|(number, line)| format!("{number}│{line}\n")).collect();
    for (tool, arguments, whole) in
        [("say", json!({"text": text, "manner": "plain"}), &text), ("read_file", json!({"path": "f"}), &numbered)]
    {
        let (mut page, mut gathered) = (tools.ok(tool, arguments), String::new());
        while let (shown, Some((tool, arguments))) = split_at_marker(&page) {
            assert!(tokenizer.count(&page) > 360, "the budget is left unused:\n{page}");
            gathered += shown;
            page = tools.ok(tool, arguments);
        }
        assert_eq!((gathered + &page).trim_end(), whole.trim_end());
    }
}

#[test]
fn command_output_and_errors_keep_both_ends() {
    let workspace = Workspace::new();
    let text = format!("the start\n{}error: the end", "filler line\n".repeat(5000));
    let tools = speaking(&workspace, 200);
    let failed = tools.fails(ErrorCode::ToolFailed, "say", json!({"text": text, "manner": "error"}));
    for shown in [tools.ok("say", json!({"text": text, "manner": "ends"})), failed] {
        assert!(shown.starts_with("the start\n") && shown.ends_with("filler line\nerror: the end"), "{shown}");
        assert_contains(&shown, "KiB) not shown. Next: read_output");
    }
    assert_eq!(speaking(&workspace, 0).ok("say", json!({"text": text, "manner": "ends"})), text);
}

#[test]
fn a_host_can_bring_its_own_tokenizer() {
    struct Lines;
    impl Tokenizer for Lines {
        fn count(&self, text: &str) -> usize {
            text.lines().count()
        }
    }
    let workspace = Workspace::with(&[("f", &"x\n".repeat(100))]);
    let tools = Tools::new(workspace.builder().set("max_output_tokens", 30).tokenizer(Lines));
    assert_contains(&tools.ok("read_file", json!({"path": "f"})), "29│x\n[truncated: lines 30-100");
}

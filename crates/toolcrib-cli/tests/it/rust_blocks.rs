//! Runs the Rust blocks of the manual. Each is a quotation, from this file or from an example that CI runs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use toolcrib::{Approval, Dialect, ErrorCode, HttpOptions, Result, Toolbox};

use crate::support::{Workspace, assert_contains};

#[test]
fn every_block_is_quoted_from_code_that_runs() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    let inside = |directory: &str| repository.join(directory).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let squeezed = |code: &str| code.split_whitespace().collect::<String>();

    // An example counts only if one of these scripts names it.
    let scripts = [".ci/run", "scripts/check-rig.sh"].map(|script| read(&repository.join(script))).concat();
    let runs = |line: &str, name: &str| line.contains("example") && line.split([' ', ';']).any(|word| word == name);
    let is_run = |path: &PathBuf| scripts.lines().any(|line| runs(line, path.file_stem().unwrap().to_str().unwrap()));
    let examples = inside("crates/toolcrib/examples").chain(inside("crates/toolcrib-rig/examples")).filter(is_run);
    let code = squeezed(&examples.chain([repository.join(file!())]).map(|path| read(&path)).collect::<String>());
    let readmes = inside("crates").chain([repository.clone()]).map(|directory| directory.join("README.md"));
    let manual = ["docs", "docs/reference", "docs/reference/behaviour", "docs/internals"];
    let mut blocks = 0;
    for page in manual.into_iter().flat_map(inside).chain(readmes) {
        for block in read(&page).split("```rust\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            assert!(code.contains(&squeezed(block)), "nothing runs this block of {}:\n{block}", page.display());
            blocks += 1;
        }
    }
    assert!(blocks > 5, "only {blocks} blocks were found");
}

#[tokio::test]
#[rustfmt::skip]
async fn the_readme() -> Result<()> {
    let toolbox = Toolbox::builder().root(".").build()?;        // read-only
    let definitions = toolbox.definitions(Dialect::Anthropic);  // hand these to the model
    let result = toolbox.call("grep_files", json!({"pattern": "TODO"})).await;

    assert!(definitions.iter().any(|tool| tool["name"] == "grep_files"));
    assert_contains(result?.text(), "rust_blocks.rs");
    Ok(())
}

fn glob_call() -> Value {
    json!({"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "glob", "input": {"pattern": "*.toml"}}]})
}

#[tokio::test]
#[rustfmt::skip]
async fn the_crates_readme() -> Result<()> {
    let reply = glob_call();

    let toolbox = Toolbox::builder().root(".").build()?;
    let tools = toolbox.definitions(Dialect::Anthropic);              // hand these to the model
    let results = toolbox.answer(Dialect::Anthropic, &reply).await?;  // run the calls in its reply

    assert!(!tools.is_empty());
    assert_contains(&results[0].to_string(), "Cargo.toml");
    Ok(())
}

#[tokio::test]
async fn the_tool_loop() -> Result<()> {
    async fn ask_model(_tools: &[Value], messages: &[Value]) -> Result<Value> {
        Ok(if messages.is_empty() {
            glob_call()
        } else {
            json!({"role": "assistant", "content": [{"type": "text", "text": "One."}]})
        })
    }
    let workspace = Workspace::with(&[("found.toml", "")]);
    let (toolbox, mut messages) = (workspace.builder().build()?, Vec::new());

    let tools = toolbox.definitions(Dialect::Anthropic);
    loop {
        let reply = ask_model(&tools, &messages).await?;
        let results = toolbox.answer(Dialect::Anthropic, &reply).await?;
        if results.is_empty() {
            break;
        }
        messages.push(json!({"role": "assistant", "content": reply["content"]}));
        messages.extend(results);
    }

    assert_contains(&messages[1].to_string(), "found.toml");
    Ok(())
}

#[test]
fn the_blocking_toolbox() -> Result<()> {
    let toolbox = Toolbox::builder().root(".").build()?.blocking()?;
    let found = toolbox.call("grep_files", json!({"pattern": "TODO"}))?;

    assert_contains(found.text(), "rust_blocks.rs");
    Ok(())
}

#[tokio::test]
#[rustfmt::skip]
async fn the_http_server() -> Result<()> {
    let workspace = Workspace::new();
    let (toolbox, token, address) = (workspace.builder().build()?, "a-token-for-tests", ([127, 0, 0, 1], 0).into());
    let mut served = false;
    let shutdown = async { served = true };

    let options = HttpOptions::with_token(token).allow_host("tools.example.com").max_calls(16);
    let server = toolbox.bind_http(address, options).await?;
    server.serve(shutdown).await;  // until that future resolves

    assert!(served);
    Ok(())
}

#[tokio::test]
async fn the_search_provider() -> Result<()> {
    use toolcrib::web::{SearchHit, SearchProvider, SearchQuery, SearchResults};

    struct Wiki;

    #[toolcrib::async_trait]
    impl SearchProvider for Wiki {
        async fn search(&self, query: SearchQuery) -> toolcrib::Result<SearchResults> {
            let hit = SearchHit::default().title(query.query).url("https://wiki.example.com/1");
            Ok(SearchResults::default().hits(vec![hit]))
        }
    }

    let toolbox = toolcrib::Toolbox::builder().search_provider(Wiki).build()?;

    assert_contains(toolbox.call("web_search", json!({"query": "lathes"})).await?.text(), "wiki.example.com/1");
    Ok(())
}

#[tokio::test]
async fn the_approver() -> Result<()> {
    let workspace = Workspace::new();
    let builder = workspace.builder();

    let builder = builder.exec(true).set("ask", ["exec"]).approver(|question| async move {
        match question.tool.as_str() {
            "delete_file" => Approval::No("move it to archive/ instead".to_owned()),
            _ => Approval::Once,
        }
    });

    let toolbox = builder.build()?;
    toolbox.call("write_file", json!({"path": "f", "content": "x"})).await?;
    assert_contains(toolbox.call("delete_file", json!({"path": "f"})).await.unwrap_err().message(), "archive/");
    Ok(())
}

#[tokio::test]
async fn the_shutdown() -> Result<()> {
    let workspace = Workspace::with(&[("f", "TODO")]);
    let toolbox = workspace.builder().build()?;

    let stop = tokio::time::sleep(Duration::from_secs(60));
    let result = toolbox.call_until("grep_files", json!({"pattern": "TODO"}), stop).await;
    toolbox.close().await;

    assert_contains(result?.text(), "1:TODO");
    assert_eq!(toolbox.call("tree", json!({})).await.unwrap_err().code(), ErrorCode::Cancelled);
    Ok(())
}

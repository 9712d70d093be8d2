//! Finds a line, edits it, runs the tests, and undoes the edit when they fail. It parses no text.

use serde_json::json;
use toolcrib::args::{EditFile, GrepFiles, RunTests, Undo};
use toolcrib::data::{Matches, Tests};
use toolcrib::{Settings, Toolbox};

const TEST: &str = "from app import RETRIES\n\ndef test_retries():\n    assert RETRIES == 3\n";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    toolcrib::init();
    let (project, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
    std::fs::write(project.path().join("app.py"), "RETRIES = 3\n")?;
    std::fs::write(project.path().join("test_app.py"), TEST)?;
    let settings = Settings::new().set("enable_exec_tools", true).set("state_dir", json!(state.path()));
    let toolbox = Toolbox::builder().settings(settings).root(project.path()).build()?;

    let found: Matches = toolbox.call_typed(GrepFiles::new("^RETRIES =")).await?.data_as()?;
    let first = found.matches.first().ok_or("no match")?;
    println!("{} line {}: {}", first.path, first.line, first.text);

    let edit = toolbox.call_typed(EditFile::new(&first.path, &first.text, "RETRIES = 50")).await?;
    let tests: Tests = toolbox.call_typed(RunTests::new()).await?.data_as()?;
    let failure = tests.failures.first().ok_or("the edit should have broken a test")?;
    println!("{} failed at {:?} line {:?}", failure.name, failure.path, failure.line);

    toolbox.call_typed(Undo::new().id(edit.change())).await?;
    let tests: Tests = toolbox.call_typed(RunTests::new()).await?.data_as()?;
    assert!(tests.ok, "the tests pass again");

    toolbox.close().await;
    Ok(())
}

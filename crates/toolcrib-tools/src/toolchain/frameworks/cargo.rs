use super::{Plan, Progress, Request};
use crate::toolchain::failures::Failure;
use crate::toolchain::pattern;
use crate::toolchain::project::{Project, Target, command};
use crate::toolchain::results::{Counts, Results, blocks, places};

pub(super) async fn plan(project: &Project, request: &Request) -> Plan {
    let mut run = command(["cargo", "test", "--quiet", "--no-fail-fast", "--color=never"]);
    let (test_target, module) = project.target.as_ref().map(narrowed).unwrap_or_default();
    let is_whole = project.target.is_none() && request.args.is_empty();
    if is_whole && project.text("Cargo.toml").await.contains("[workspace") {
        run.args.push("--workspace".to_owned());
    }
    let unused = project.target.is_some() && test_target.is_none() && (module.is_none() || request.filter.is_some());
    run.args.extend(test_target.map(|name| format!("--test={name}")));
    run.args.extend(request.filter.clone().or(module));
    run.args.extend(request.args.iter().cloned());
    Plan::new("cargo test", run, Progress::Cargo, read)
        .noting(unused.then(|| "`path` picked the package, not tests within it".to_owned()))
}

/// The integration test, or else the module, that a path stands for.
fn narrowed(target: &Target) -> (Option<String>, Option<String>) {
    let parts: Vec<&str> = target.path.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
    match parts[..] {
        ["tests", name, ..] => (Some(name.to_owned()), None),
        ["src", "lib" | "main" | "bin", ..] => (None, None),
        ["src", first, ..] if !first.starts_with('-') => (None, Some(parts[1..].join("::") + "::")),
        _ => (None, None),
    }
}

pub(super) fn read(printed: &str) -> Results {
    let summaries = pattern!(r"(?m)^test result: \w+\. (\d+ passed; \d+ failed; \d+ ignored)").captures_iter(printed);
    let counts = summaries.fold(None, |sum: Option<Counts>, found| Some(sum.unwrap_or_default().add(&found[1])));
    let failure = |(name, block): (&str, &str)| {
        let block = block.split("\nfailures:\n").next().unwrap_or_default();
        // A doctest's name says where it is. Its panic counts lines from the start of the example.
        let mut found = places(pattern!(r"^(.+?) - .*\(line (\d+)\)"), name);
        if found.is_empty() {
            found = places(pattern!(r"(?:panicked at|did not panic as expected at) (.+?):(\d+):\d+"), block);
        }
        let panic = pattern!(r"(?m)^thread .*panicked at .*:\n").find_iter(block).last();
        let (printed, said) = panic.map_or(("", block), |panic| (&block[..panic.start()], &block[panic.end()..]));
        let said = said.lines().take_while(|line| !line.starts_with("note: run") && *line != "stack backtrace:");
        Failure::new(name, said, found).having_printed(
            printed.lines().filter(|line| !pattern!("^(Test executable failed|std(out|err):$)").is_match(line)),
        )
    };
    let mut failures: Vec<Failure> =
        blocks(pattern!(r"(?m)^---- (.+) stdout ----$"), printed).into_iter().map(failure).collect();
    if failures.is_empty() && printed.contains("error: could not compile") {
        for found in pattern!(r"(?m)^(error(?:\[\w+\])?: .+)\n *--> (.+)((?:\n.+)*)").captures_iter(printed) {
            let snippet = found[3].lines().filter(|line| line.trim() != "|");
            let error =
                Failure::new("", found[1].lines(), places(pattern!(r"(.+?):(\d+):"), &found[2])).detailed(snippet);
            // The library is compiled twice, with and without its tests.
            if !failures.iter().any(|seen| seen.places == error.places && seen.message == error.message) {
                failures.push(error);
            }
        }
    }
    Results { counts, failures, output: None }
}

use toolcrib_core::Result;
use toolcrib_core::process::Run;

use super::{Plan, Progress, Request};
use crate::toolchain::failures::Failure;
use crate::toolchain::pattern;
use crate::toolchain::project::{Project, command};
use crate::toolchain::results::{Counts, Results, blocks, number, places};

/// The files come on stdin, so that there can be any number and the arguments are left to Minitest.
const LOAD_TESTS: &str = r#"files = $stdin.read.split("\0"); require "minitest/autorun"; files.each { |file| require File.expand_path(file) }"#;

fn bundled(project: &Project, words: &[&str]) -> Run {
    let bundler = if project.has("Gemfile") { &["bundle", "exec"][..] } else { &[] };
    command(bundler.iter().chain(words).copied())
}

pub(super) fn rspec(project: &Project, request: &Request) -> Plan {
    let mut run = bundled(project, &["rspec", "--no-color", "--format=documentation"]);
    let target = project.target.as_ref().map(|target| target.argument() + &target.selector);
    run.args.extend(request.options("--example").chain(target));
    Plan::new("RSpec", run, Progress::Rspec, read_rspec)
}

pub(super) async fn minitest(project: &Project, request: &Request) -> Result<Plan> {
    let mut files = match &project.target {
        Some(file) if file.is_file => vec![file.path.clone()],
        _ => project.matching(&["*_test.rb", "test_*.rb", "!**/vendor/**", "!**/fixtures/**"], usize::MAX).await?,
    };
    if project.target.is_none() && project.has("test") {
        files.retain(|path| path.starts_with("test/"));
    }
    let list: String = files.iter().map(|path| format!("./{path}\0")).collect();
    let mut run = bundled(project, &["ruby", "-Ilib", "-Itest", "-e", LOAD_TESTS, "--"]).stdin(list.into_bytes());
    let filter =
        request.filter.as_ref().map(|filter| format!("--name=/{}/", regex::escape(filter).replace(' ', "[ _]")));
    run.args.extend((!request.wants_output()).then(|| "--verbose".to_owned()));
    run.args.extend(filter.into_iter().chain(request.args.iter().cloned()));
    let whole_file = project.target.as_ref().is_some_and(|target| !target.selector.is_empty());
    Ok(Plan::new("Minitest", run, Progress::Minitest, read_minitest)
        .noting(whole_file.then(|| "pick one test with `filter`".to_owned())))
}

pub(super) fn read_rspec(printed: &str) -> Results {
    let summary = pattern!(r"(?m)^(\d+) examples?, (\d+ failures?.*)").captures_iter(printed).last();
    let counts = summary.map(|found| {
        // Its errors are not among the examples.
        let counts = Counts::default().add(&found[2]);
        Counts { errors: counts.errors, ..Counts { errors: 0, ..counts }.out_of(number(&found[1])) }
    });
    let report = printed.rsplit_once("\nFinished in ").map_or(printed, |(report, _)| report);
    let (before, examples) = report.split_once("\nFailures:\n").unwrap_or((report, ""));
    let outside = blocks(pattern!(r"(?m)^(An error occurred .*?)\.?(?: - Did you mean\?)?$"), before);
    let failure = |(name, block): (&str, &str)| {
        let said = block.split_once("Failure/Error:").map_or(block, |(_, said)| said);
        // The source of the failing line comes first, and stands alone when a blank line follows it.
        let paragraphs = said.split_once("\n\n").filter(|(source, _)| !source.contains("# "));
        let said = paragraphs.map_or(said, |(_, rest)| rest).lines().take_while(|line| !line.trim().starts_with("# "));
        Failure::new(name, said, places(pattern!(r"(?m)^ *# (.+?):(\d+)(?::|$)"), block))
    };
    let failures = outside.into_iter().chain(blocks(pattern!(r"(?m)^  \d+\) (.+)$"), examples)).map(failure);
    Results { counts, failures: failures.collect(), output: None }
}

pub(super) fn read_minitest(printed: &str) -> Results {
    let summary = pattern!(r"(?m)^(\d+) (?:runs|tests), \d+ assertions, (.*)").captures_iter(printed).last();
    let counts = summary.as_ref().map(|found| Counts::default().add(&found[2]).out_of(number(&found[1])));
    let report = &printed[..summary.and_then(|found| found.get(0)).map_or(printed.len(), |line| line.start())];
    let failure = |(heading, block): (&str, &str)| {
        let (name, place) = heading.rsplit_once(" [").unwrap_or((heading, ""));
        let mut found = places(pattern!(r"(.+):(\d+)\]"), place);
        found.extend(places(pattern!(r"(?m)^    (\S.*?):(\d+):in "), block));
        // A verbose run lists the skipped tests among the failures.
        let is_message = |line: &&str| !line.contains(":in ") && !line.ends_with(") Skipped:");
        Failure::new(name, block.lines().take_while(is_message), found)
    };
    let heading = pattern!(r"(?m)^(?: *\d+\) )?(?:Failure|Error):\n(.+):$");
    let mut failures: Vec<Failure> = blocks(heading, report).into_iter().map(failure).collect();
    if counts.is_none() {
        // Ruby itself gave up while loading the files.
        let reason = printed
            .lines()
            .filter(|line| line.ends_with("Error)"))
            .map(|line| line.rsplit("': ").next().unwrap_or(line));
        let found = places(pattern!(r"([^\s:<]+\.rb):(\d+):"), printed);
        failures.extend((!found.is_empty()).then(|| Failure::new("", reason.take(1), found)));
    }
    Results { counts, failures, output: None }
}

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::{Plan, Progress, Request};
use crate::toolchain::failures::{Failure, MAX_MESSAGE_CHARS};
use crate::toolchain::pattern;
use crate::toolchain::project::{Project, command};
use crate::toolchain::results::{Counts, Results, blocks, number, places};

/// A line of `go test -json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
}

pub(super) async fn plan(project: &Project, request: &Request) -> Plan {
    let mut run = command(["go", "test", "-json", &packages(project)]);
    run.args.extend(request.options("-run"));
    let manifest = project.text("go.mod").await;
    let module = pattern!(r#"(?m)^module\s+"?([^\s"]+)"#).captures(&manifest).map(|found| found[1].to_owned());
    Plan::new("go test", run, Progress::Go, move |printed| read(printed, &module.unwrap_or_default()))
}

/// The packages that the project's target stands for.
pub(in crate::toolchain) fn packages(project: &Project) -> String {
    match &project.target {
        None => "./...".to_owned(),
        Some(file) if file.is_file => {
            format!("./{}", file.path.rsplit_once('/').map_or("", |(directory, _)| directory))
        }
        Some(directory) => format!("{}/...", directory.argument()),
    }
}

pub(super) fn read(printed: &str, module: &str) -> Results {
    let (mut counts, mut failures, mut shown) = (None::<Counts>, Vec::<Failure>::new(), String::new());
    let mut running: HashMap<(String, String), String> = HashMap::new();
    let (mut outside, mut parents, mut passes) = (String::new(), HashSet::new(), HashMap::<String, usize>::new());
    for line in printed.lines() {
        let plain = || Event { output: format!("{line}\n"), ..Event::default() };
        let Event { action, package, test, output } = serde_json::from_str(line).unwrap_or_else(|_| plain());
        if test.is_empty() {
            // A package that passed, or had no tests, has been counted in full.
            counts = counts.or(matches!(&*action, "pass" | "skip").then(Counts::default));
            // The parents of a subtest that the filter names in vain are run, and pass.
            if output.starts_with("testing: warning: no tests to run") {
                passes.remove(&package);
            }
            outside += &output;
            continue;
        }
        parents.extend(test.match_indices('/').map(|(at, _)| (package.clone(), test[..at].to_owned())));
        let (counts, key) = (counts.get_or_insert_default(), (package, test));
        match &*action {
            "output" if !output.starts_with("=== ") => *running.entry(key).or_default() += &output,
            "pass" | "skip" => {
                running.remove(&key);
                // A test with subtests is counted by those.
                if !parents.contains(&key) {
                    *(if action == "pass" { passes.entry(key.0).or_default() } else { &mut counts.skipped }) += 1;
                }
            }
            "fail" => {
                let said = running.remove(&key).unwrap_or_default();
                let failure = failure(&key.1, &said, key.0.strip_prefix(module).unwrap_or_default());
                // A test that failed only because its subtests did is not another failure.
                let subtests = format!("{}/", key.1);
                if !failure.places.is_empty()
                    || !failures.iter().rev().any(|earlier| earlier.name.starts_with(&subtests))
                {
                    counts.failed += 1;
                    failures.push(failure);
                }
                shown += &said;
            }
            _ => {}
        }
    }
    let mut unfinished: Vec<_> = running.into_iter().collect();
    unfinished.sort();
    shown.extend(unfinished.into_iter().map(|(_, said)| said));
    for found in pattern!(r"(?m)^(\S+\.go):(\d+):\d+: (.+)").captures_iter(&outside) {
        failures.push(Failure::new("", found[3].lines(), vec![(found[1].to_owned(), number(&found[2]))]));
    }
    let counts = counts.map(|counts| Counts { passed: passes.values().sum(), ..counts });
    Results { counts, failures, output: Some(shown + &outside) }
}

/// `t.Error` names a file within the package's directory; a panic gives whole paths.
fn failure(name: &str, said: &str, directory: &str) -> Failure {
    let logged = places(pattern!(r"(?m)^ +(\S+\.go):(\d+): "), said).into_iter().rev();
    let logged = logged.map(|(file, line)| (format!(".{directory}/{file}"), line));
    let found = places(pattern!(r"(?m)^\t(/.+\.go):(\d+)"), said).into_iter().chain(logged).collect();
    let messages = blocks(pattern!(r"(?m)^(?: +\S+\.go:\d+:|panic:)(.*)"), said).into_iter().map(|(first, rest)| {
        // Further lines are indented more. Testify's trace and name repeat what the failure already says.
        let rest = rest.lines().skip(1).take_while(|line| line.starts_with("        "));
        let rest = rest.filter(|line| !pattern!(r"^\s+(Error Trace|Test):").is_match(line));
        std::iter::once(first).chain(rest).flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    });
    // `t.Log` prints as `t.Error` does, so as many as fit are kept, from the last one back.
    let mut text = String::new();
    for message in messages.rev() {
        if !text.is_empty() && text.len() + message.len() + 2 > MAX_MESSAGE_CHARS {
            break;
        }
        text = if text.is_empty() { message } else { format!("{message}; {text}") };
    }
    Failure::new(name, text.lines(), found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_subtest_counts_once_and_a_broken_package_is_listed() {
        let printed = r#"{"Action":"output","Package":"m/sub","Test":"TestA/x","Output":"=== RUN   TestA/x\n"}
{"Action":"output","Package":"m/sub","Test":"TestA/x","Output":"    a_test.go:3: got 1\n"}
{"Action":"fail","Package":"m/sub","Test":"TestA/x","Elapsed":0}
{"Action":"fail","Package":"m/sub","Test":"TestA","Elapsed":0}
{"Action":"output","Package":"m/sub","Test":"TestB","Output":"--- PASS: TestB (0.00s)\n"}
{"Action":"pass","Package":"m/sub","Test":"TestB","Elapsed":0}
bad/b.go:2:12: undefined: x"#;
        let results = read(printed, "m");
        assert_eq!(results.counts, Some(Counts { passed: 1, failed: 1, ..Counts::default() }));
        let places: Vec<_> =
            results.failures.iter().map(|it| (&*it.places[0].0, it.places[0].1, &*it.message)).collect();
        assert_eq!(places, [("./sub/a_test.go", 3, "got 1"), ("bad/b.go", 2, "undefined: x")]);
        assert_eq!(results.output.as_deref(), Some("    a_test.go:3: got 1\nbad/b.go:2:12: undefined: x\n"));
    }
}

//! The `test` script of `package.json`, behind which may be Node's or Bun's own runner, Jest, Vitest or Mocha.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde_json::Value;
use toolcrib_core::files::{Selection, Walk};
use toolcrib_core::process::Run;
use toolcrib_core::{ErrorCode, Result};

use super::script::{self, Runner};
use super::{Plan, Progress, Request};
use crate::toolchain::failures::Failure;
use crate::toolchain::managers::start;
use crate::toolchain::pattern;
use crate::toolchain::project::{Project, command};
use crate::toolchain::results::{Counts, Results, blocks, number, places};

/// Whether there is a `test` script, or Bun needs none. A manifest that cannot be read counts, so that the run says so.
pub(super) async fn has_tests(project: &Project) -> bool {
    let Ok(manifest) = serde_json::from_str::<Value>(&project.text("package.json").await) else { return true };
    test_script(&manifest).is_some() || project.node_manager().await == "bun"
}

/// `npm init` writes one that only complains.
fn test_script(manifest: &Value) -> Option<&str> {
    manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))
}

pub(super) async fn plan(project: &Project, request: &Request) -> Result<Plan> {
    Ok(script_plan(project, request).await?.lacking(borrowed_workspace(project).await))
}

/// A worktree with nothing installed uses the `node_modules` of the tree around it, whose links lead to that tree's packages.
async fn borrowed_workspace(project: &Project) -> Option<String> {
    let is_workspace =
        project.has("pnpm-workspace.yaml") || project.text("package.json").await.contains("\"workspaces\"");
    if !is_workspace || project.has("node_modules") || project.has(".pnp.cjs") {
        return None;
    }
    for above in Path::new(&project.directory).ancestors().skip(1) {
        let installed = above.join("node_modules").display().to_string();
        let selection = Selection::default().path(&installed).max_depth(1);
        if project.files.walk(Walk::default().selection(selection).limit(1_usize)).await.is_ok() {
            return Some(format!("the workspace's packages come from {installed}, of another tree; install them here"));
        }
    }
    None
}

async fn script_plan(project: &Project, request: &Request) -> Result<Plan> {
    let manifest = project.files.read_text(&project.in_root("package.json")).await?;
    let manifest: Value =
        serde_json::from_str(&manifest).map_err(|e| ErrorCode::BadJson.with(format!("package.json: {e}")))?;
    let script = test_script(&manifest);
    let is_narrowed = request.filter.is_some() || project.target.is_some();
    if let Some(runner) = script::runner_in(&manifest["scripts"]).filter(|_| is_narrowed)
        && let Some(plan) = directly(project, request, runner).await?
    {
        return Ok(plan);
    }
    let wanted = project.node_manager().await;
    let manager = if wanted == "npm" || project.can_run(wanted).await? { wanted } else { "npm" };
    let missing = (manager != wanted).then(|| format!("the project uses {wanted}, which is not installed"));
    let start = match (manager, script) {
        ("bun", None) => vec!["bun", "test"],
        // Not `--silent`: it would be passed down, and silence a pnpm in the script.
        ("npm", _) => vec!["npm", "test", "--"],
        _ => vec![manager, "run", "test"],
    };
    let script = script
        .or((manager == "bun").then_some("bun test"))
        .ok_or_else(|| ErrorCode::NotFound.with("no tests found: package.json has no `test` script"))?;
    // npm adds arguments to the end of the script, so only its last command gets them.
    let last = script.rsplit(['&', ';', '|']).next().unwrap_or(script).trim();
    let filter_option = match last {
        _ if pattern!(r"\b(jest|vitest|react-scripts)\b").is_match(last) => "--testNamePattern",
        _ if last.contains("mocha") => "--grep",
        _ if last.starts_with("bun test") => "--test-name-pattern",
        // Node takes no options after a file's name.
        _ if pattern!(r"--test( +-\S+)*$").is_match(last) => "--test-name-pattern",
        _ if request.filter.is_none() => "",
        _ => return Err(ErrorCode::BadArguments.with(format!("`filter` cannot be passed to `{script}`; use `args`"))),
    };
    let mut run = unattended(command(start));
    run.args.extend(request.options(filter_option));
    let is_filtered = run.args.iter().any(|arg| pattern!("^--test-(name-pattern|skip-pattern|only)").is_match(arg));
    match &project.target {
        Some(target) if !target.is_file && pattern!(r"--test( |$)").is_match(last) => {
            run.args.extend(node_test_files(project, &target.path).await?);
        }
        Some(target) if !target.is_file && last.contains("mocha") => {
            run.args.extend(["--recursive".to_owned(), target.argument()]);
        }
        target => run.args.extend(target.as_ref().map(|target| target.argument())),
    }
    let names_files = pattern!(r#"(--test|mocha)\b.* ['"]?[\w.*][^ ]*[/*]"#).is_match(last);
    let runs_more = (is_narrowed && last != script.trim()) || (project.target.is_some() && names_files);
    let note =
        runs_more.then(|| format!("`path` and `filter` are added to the end of `{script}`, so more may have run"));
    Ok(Plan::new(format!("{manager} test"), run, Progress::Npm, move |printed| read(printed, is_filtered))
        .noting(note)
        .noting(missing))
}

/// Vitest or Jest alone, without whatever else the script does. `None` if it is not installed.
async fn directly(project: &Project, request: &Request, Runner { name, options, env }: Runner) -> Result<Option<Plan>> {
    let own = project.node_tool(name).await?;
    if own.is_none() && !project.can_run(name).await? {
        return Ok(None);
    }
    let mut run = unattended(start(own, name, if name == "vitest" { &["run"] } else { &[] }));
    // The path goes first, where no option that takes a list can swallow it.
    let path = project
        .target
        .as_ref()
        .map(|target| if name == "jest" { as_regex(&target.argument()) } else { target.argument() });
    let names_files = path.is_some() && options.first().is_some_and(|first| !first.starts_with('-'));
    let options = options.into_iter().skip_while(|word| names_files && !word.starts_with('-'));
    run.args.extend(path.into_iter().chain(options).chain(request.options("--testNamePattern")));
    run.env.extend(env);
    Ok(Some(Plan::new(name, run, Progress::Npm, |printed| read(printed, false))))
}

/// Jest takes a path for a regex, and routes have names such as `[id]` and `(shop)`.
fn as_regex(path: &str) -> String {
    pattern!(r"[\[\]()+$^{}|?*]").replace_all(path, r"\$0").into_owned()
}

/// Some runners would otherwise watch for changes and never end.
fn unattended(mut run: Run) -> Run {
    run.env.extend([("CI".into(), "true".into()), ("NPM_CONFIG_UPDATE_NOTIFIER".into(), "false".into())]);
    run
}

/// The files in a directory that Node would pick by itself. Since version 22 it takes a directory for a module.
async fn node_test_files(project: &Project, directory: &str) -> Result<Vec<String>> {
    let mut files = project.matching(&["*.{js,cjs,mjs,ts,cts,mts}", "!*.d.*"], usize::MAX).await?;
    files.retain(|path| is_test_file(path));
    let all: HashSet<String> = files.iter().cloned().collect();
    files.retain(|path| path.strip_suffix("ts").is_none_or(|stem| !all.contains(&format!("{stem}js"))));
    match files.is_empty() {
        true => Err(ErrorCode::NotFound.with(format!(
            "no tests found: no file in {directory} is named like `a.test.js`, or lies in a `test` directory"
        ))),
        false => Ok(files.iter().map(|path| format!("./{path}")).collect()),
    }
}

fn is_test_file(path: &str) -> bool {
    pattern!(r"(?:(?:^|/)test(?:/.+|-[^/]+)?|[-._](?:test|spec))\.[cm]?[jt]s$").is_match(path)
}

/// Adds up every run that the script made, whatever its runner.
pub(super) fn read(printed: &str, is_filtered: bool) -> Results {
    let mut results = Results::default();
    for (label, text) in streams(printed) {
        let directory = label.split_once(' ').map(|(directory, _)| directory);
        for (counts, failures) in
            [node(&text, is_filtered), jest(&text), mocha(&text), bun(&text)].into_iter().flatten()
        {
            results.counts = Some(results.counts.unwrap_or_default().plus(counts));
            results.failures.extend(failures.into_iter().map(|(name, block)| failure(name, block, directory)));
        }
    }
    let banner = pattern!(r"(?m)\A\s*(?:^> .*\n){2}\n?");
    Results { output: Some(banner.replace(printed, "").into_owned()), ..results }
}

/// pnpm, Turborepo, Yarn and concurrently interleave several runs, and put a label before each line.
fn streams(printed: &str) -> BTreeMap<&str, String> {
    let mut streams: BTreeMap<&str, String> = BTreeMap::new();
    for line in printed.lines() {
        let label = pattern!(r"^(?:[\w@./-]+[ :]test[\w:-]*:|\[\d+\]|\[[\w@./-]+\]:)(?: |$)").find(line);
        let (label, rest) = line.split_at(label.map_or(0, |label| label.end()));
        streams.entry(label.trim_end()).or_default().extend([rest, "\n"]);
    }
    streams
}

fn failure(name: &str, block: &str, directory: Option<&str>) -> Failure {
    let mut found = places(pattern!(r"(?m)(?:\(|^ +at |❯ |^ +)(?:file://)?([^\s():]+):(\d+):\d+\)?$"), block);
    found.extend(places(pattern!(r"location: '(?:file://)?(.+):(\d+):\d+'"), block));
    for (path, _) in found.iter_mut().filter(|(path, _)| !path.starts_with('/')) {
        path.insert_str(0, &directory.map(|directory| format!("{directory}/")).unwrap_or_default());
    }
    let tap =
        pattern!(r"(?ms)^ *error: (?:\|-\n)?(.*?)\n *(?:code|name|stack):").captures(block).and_then(|it| it.get(1));
    let said = tap.map_or(block, |error| error.as_str().trim_matches('\'')).lines();
    let said: Vec<&str> = said.take_while(|line| !pattern!(r"^ *(at |❯ |>? *\d+ ?\||⎯{3})").is_match(line)).collect();
    // The legend of a diff is four lines, and says the same every time.
    let legend = pattern!(r"(?m)(?: // .*)?\s*^ *- Expected(?: +- \d+)?\n *\+ Received(?: +\+ \d+)?$");
    let said = said.join("\n");
    // Mocha adds a diff of its own to that of Node's `assert`.
    let once = said.split_once("+ expected - actual").filter(|(first, _)| first.contains("+ actual - expected"));
    let said = once.map_or(said.as_str(), |(first, _)| first);
    Failure::new(name, legend.replace(said, " (- expected, + received)").lines(), found)
}

type Read<'a> = Option<(Counts, Vec<(&'a str, &'a str)>)>;

/// In TAP, or in the `spec` format.
fn node(printed: &str, is_filtered: bool) -> Read<'_> {
    let totals: Vec<_> = pattern!(r"(?m)^[#ℹ] (\w+) (\d+)$").captures_iter(printed).collect();
    totals.iter().find(|found| &found[1] == "pass")?;
    let count = |names: &[&str]| {
        let wanted = totals.iter().filter(|found| names.contains(&&found[1]));
        wanted.map(|found| number(&found[2])).fold(0, usize::saturating_add)
    };
    let counts = Counts {
        passed: count(&["pass"]).saturating_sub(if is_filtered { files_without_tests(printed) } else { 0 }),
        failed: count(&["fail", "cancelled"]),
        skipped: count(&["skipped", "todo"]),
        errors: 0,
    };
    let in_spec = printed.split("✖ failing tests:").skip(1).flat_map(|failing| match failing.contains("\ntest at ") {
        true => blocks(pattern!(r"(?m)^test at .*\n✖ (.+?)(?: \([\d.]+ms\))?$"), failing),
        false => blocks(pattern!(r"(?m)^✖ (.+?)(?: \([\d.]+ms\))?$"), failing),
    });
    let in_tap = blocks(pattern!(r"(?m)^ *((?:not )?ok \d+ - .+)$"), printed).into_iter();
    let in_tap = in_tap.filter(|(line, block)| line.starts_with("not") && !block.contains("'subtestsFailed'"));
    let in_tap = in_tap.map(|(line, block)| (line.split_once(" - ").map_or(line, |(_, name)| name), block));
    Some((counts, in_spec.chain(in_tap).filter(|(name, _)| !name.contains("# TODO")).collect()))
}

/// Since version 22, Node reports a file in which the filter left no test as one test that passed.
fn files_without_tests(printed: &str) -> usize {
    let passed = blocks(pattern!(r"(?m)^(?:ok \d+ - |✔ )(.+?)(?: \([\d.]+ms\))?$"), printed).into_iter();
    let is_suite =
        |name: &str, block: &str| block.contains("type: 'suite'") || printed.contains(&format!("▶ {name}\n"));
    passed.filter(|(name, block)| is_test_file(name) && !is_suite(name, block)).count()
}

/// Vitest follows Jest closely.
fn jest(printed: &str) -> Read<'_> {
    let summary = pattern!(r"(?m)^ *Tests:? +(\d+ (?:passed|failed|skipped|todo|total).*|no tests)");
    let counts = summary.captures_iter(printed).map(|found| Counts::default().add(&found[1])).reduce(Counts::plus)?;
    let reports = summary.split(printed).map(|run| run.rsplit("Summary of all failing tests").next().unwrap_or(run));
    let mut failures: Vec<_> =
        reports.flat_map(|report| blocks(pattern!(r"(?m)^(?:  ● | FAIL  )(.+)$"), report)).collect();
    failures.retain(|(name, _)| *name != "Console");
    // Vitest lists the tests that share an error, and then gives it once.
    for at in (1..failures.len()).rev() {
        if failures[at - 1].1.trim().is_empty() {
            failures[at - 1].1 = failures[at].1;
        }
    }
    Some((counts, failures))
}

/// Bun names a test after its error, which follows a few lines of source.
fn bun(printed: &str) -> Read<'_> {
    let summary = pattern!(r"(?m)((?:^ \d+ .+\n)+)Ran \d+ tests? across").captures_iter(printed);
    let counts = summary.map(|found| Counts::default().add(&found[1])).reduce(Counts::plus)?;
    let (mut failures, mut from) = (Vec::new(), 0);
    for found in pattern!(r"(?m)^\((pass|fail|skip|todo)\) (.+?)(?: \[[\d.]+m?s\])?$").captures_iter(printed) {
        let (whole, name) = (found.get_match(), found.get(2)?.as_str());
        let said = pattern!(r"(?m)^ *\^\n").split(&printed[from..whole.start()]).last()?;
        // A long run lists its failures again at the end.
        if &found[1] == "fail" && failures.len() < counts.failed {
            failures.push((name, said));
        }
        from = whole.end();
    }
    Some((counts, failures))
}

fn mocha(printed: &str) -> Read<'_> {
    let runs = blocks(pattern!(r"(?m)^(  \d+ passing.*(?:\n  \d+ (?:pending|failing))*)"), printed);
    let counts = runs.iter().map(|(summary, _)| Counts::default().add(summary)).reduce(Counts::plus)?;
    // What follows a run's failures may be the next run's list of tests.
    let failures = runs.iter().flat_map(|(summary, report)| {
        let listed = blocks(pattern!(r"(?m)^  \d+\) ((?s:.+?)):$"), report);
        listed.into_iter().take(Counts::default().add(summary).failed)
    });
    Some((counts, failures.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runner_gives_counts_and_a_place() {
        let outputs = [
            "not ok 1 - adds\n  ---\n  location: '/p/a.test.js:1:1'\n  error: '1 == 2'\n  code: 'ERR_ASSERTION'\n  \
             stack: |-\n    TestContext.<anonymous> (/p/a.test.js:2:9)\n  ...\nok 2 - fine\n# pass 1\n# fail 1\n",
            "ℹ pass 1\nℹ fail 1\n\n✖ failing tests:\n\n✖ adds (2.1ms)\n  1 == 2\n      at Test.x (/p/a.test.js:2:9)\n",
            "  ● adds\n\n    1 == 2\n\n    > 2 | it()\n\n      at Object.x (/p/a.test.js:2:9)\n\n\
             Tests:       1 failed, 1 passed, 2 total\n",
            " FAIL  adds\n1 == 2\n ❯ /p/a.test.js:2:9\n\n Test Files  1 failed (1)\n      Tests  1 failed | 1 passed (2)\n",
            "  1 passing (4ms)\n  1 failing\n\n  1) adds:\n\n      1 == 2\n      at Context.x (/p/a.test.js:2:9)\n",
        ];
        for printed in outputs {
            let Results { counts, failures, .. } = read(printed, false);
            assert_eq!(counts, Some(Counts { passed: 1, failed: 1, ..Counts::default() }), "{printed}");
            let found: Vec<_> = failures.iter().map(|it| (&*it.name, &*it.message, it.places[0].clone())).collect();
            assert_eq!(found, [("adds", "1 == 2", ("/p/a.test.js".to_owned(), 2))], "{printed}");
        }
        let all = read(&outputs.concat().repeat(2), false);
        assert_eq!(all.counts, Some(Counts { passed: 10, failed: 10, ..Counts::default() }));
        assert_eq!(read("all good", false).counts, None);
    }
}

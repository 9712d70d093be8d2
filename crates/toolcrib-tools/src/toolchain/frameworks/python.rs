use std::path::Path;

use toolcrib_core::process::Run;
use toolcrib_core::{ErrorCode, Result};

use super::{Plan, Request};
use crate::toolchain::failures::Failure;
use crate::toolchain::managers::start;
use crate::toolchain::pattern;
use crate::toolchain::project::{Project, command};
use crate::toolchain::results::{Counts, Results, blocks, number, places};

const HAS_PYTEST: &str = "import importlib.util as u, sys; sys.exit(not u.find_spec('pytest'))";

/// pytest where it is installed, else unittest.
pub(in crate::toolchain) async fn best(project: &Project, request: &Request) -> Result<Plan> {
    match pytest(project, request).await {
        Err(error) if error.code() == ErrorCode::Unavailable => {
            Ok(unittest(project, request).await?.noting(Some(error.message().to_owned())))
        }
        plan => plan,
    }
}

pub(super) async fn pytest(project: &Project, request: &Request) -> Result<Plan> {
    let own = project.python_tool("python").await?;
    let python = |arguments: &[&str]| start(own.clone(), "python3", arguments);
    let (run, is_module) = match project.run(python(&["-c", HAS_PYTEST])).await {
        Ok(probe) if probe.exit.code == 0 => (python(&["-m", "pytest"]), true),
        // One from outside would not see the packages of the virtual environment.
        _ if own.is_none() && project.can_run("pytest").await? => (command(["pytest"]), false),
        Err(error) => return Err(error),
        Ok(_) => {
            let python = own.map_or_else(|| "python3".to_owned(), |words| words.join(" "));
            return Err(ErrorCode::Unavailable.with(format!("pytest is not installed for {python}")));
        }
    };
    let target = project.target.as_ref().map(|target| {
        let selector = if target.selector.starts_with("::") { &target.selector } else { "" };
        target.argument() + selector
    });
    let mut run = without_bytecode(run);
    run.args.extend(["--tb=short", "--color=no", "-rN"].map(str::to_owned));
    let mut options: Vec<String> = request.options("-k").collect();
    // The last word on verbosity counts. Any quieter, as after a `-q` in `args`, and pytest prints no counts.
    let is_verbose = request.args.iter().any(|arg| pattern!(r"^(-[qxsl]*v|--verbos)").is_match(arg));
    let end = options.iter().position(|option| option == "--").unwrap_or(options.len());
    let (at, level) = if is_verbose { (0, 0) } else { (end, -1) };
    options.insert(at, format!("--verbosity={level}"));
    run.args.extend(options.into_iter().chain(target));
    if !is_module {
        // As under `python -m`, the project's own modules can be imported.
        let configured = project.config.env.get("PYTHONPATH").map(|path| format!(":{}", path.expose()));
        run.env.insert("PYTHONPATH".into(), format!(".{}", configured.unwrap_or_default()));
    }
    Ok(Plan::new("pytest", run, read_pytest))
}

pub(super) async fn unittest(project: &Project, request: &Request) -> Result<Plan> {
    let own = project.python_tool("python").await?;
    let mut run = without_bytecode(start(own, "python3", &["-m", "unittest", "discover"]));
    let start = match &project.target {
        Some(file) if file.is_file => {
            let path = Path::new(&file.path);
            run.args.push(format!("--pattern={}", path.file_name().unwrap_or_default().display()));
            run.args.extend(file.selector.strip_prefix("::").map(|name| format!("-k=.{}", name.replace("::", "."))));
            path.parent().and_then(Path::to_str)
        }
        Some(directory) => Some(directory.path.as_str()),
        None => ["tests", "test"].into_iter().find(|name| project.has(name)),
    };
    if let Some(start) = start.filter(|start| !start.is_empty()) {
        let is_package =
            project.files.read_range(&project.in_root(&format!("{start}/__init__.py")), 0, 0).await.is_ok();
        // From the top, discovery enters packages by itself, and finds the tests beside them too.
        run.args.extend((!is_package || project.target.is_some()).then(|| format!("--start-directory=./{start}")));
        run.args.extend(is_package.then(|| "--top-level-directory=.".to_owned()));
    }
    run.args.extend(request.options("-k"));
    Ok(Plan::new("unittest", run, read_unittest))
}

/// Python trusts cached bytecode whose source has the same size and the same second, as a quick small edit leaves it.
fn without_bytecode(mut run: Run) -> Run {
    run.env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
    run
}

pub(super) fn read_pytest(printed: &str) -> Results {
    let summary = pattern!(r"(?m)^(?:=+ )?((?:\d+ [a-z ]+|no tests ran).*) in [\d.]+s").captures_iter(printed).last();
    let sections = blocks(pattern!(r"(?m)^=+ (.+) =+$"), printed);
    let failed = sections.iter().filter(|(title, _)| matches!(*title, "ERRORS" | "FAILURES"));
    let failure = |(name, block): (&str, &str)| {
        let mut parts = pattern!(r"(?m)^-+ Captured .*").split(block);
        let trace = parts.next().unwrap_or_default();
        // Of a chain of exceptions, the last has the frames from the test down.
        let last = pattern!(r"(?m)^(?:During handling of the above|The above exception was).*").split(trace).last();
        let last = last.unwrap_or(trace);
        let mut places = places(pattern!(r"(?m)^(\S.*?):(\d+)(?:: |$)"), last);
        places.extend(self::places(pattern!(r#"(?m)^(?:E +File "|file )(.+?)"?, line (\d+)"#), trace));
        places.reverse();
        let said = |trace| str::lines(trace).filter_map(|line| line.strip_prefix("E "));
        // The outermost lines of the explanation state the error; indented ones elaborate.
        let stated = said(last).find(|line| !line.starts_with("   ")).or(said(last).next());
        let others = said(trace).filter(|line| Some(*line) != stated && !line.contains("Use -v to get more diff"));
        // With CI set, pytest adds the whole of each difference, which stays in the log.
        let is_short = |line: &&str| !line.trim_start().starts_with("Full diff:");
        let printed = parts.flat_map(str::lines).take_while(|line| !pattern!(r"^\d+ \w+.* in [\d.]+s").is_match(line));
        Failure::new(name, stated.into_iter(), places).detailed(others.take_while(is_short)).having_printed(printed)
    };
    let failures = failed.flat_map(|(_, section)| blocks(pattern!(r"(?m)^_+ (.*[^_ ].*?) _+$"), section)).map(failure);
    let counts = summary.map(|found| Counts::default().add(&found[1]));
    Results { counts, failures: failures.collect(), output: None }
}

pub(super) fn read_unittest(printed: &str) -> Results {
    let summary = pattern!(r"(?m)^Ran (\d+) tests? in .*\n\n(.*)").captures_iter(printed).last();
    let counts = summary.map(|found| {
        let outcome = found[2].replace("expected failures", "xfailed").replace("unexpected successes", "failures");
        Counts::default().add(&pattern!(r"(\w+)=(\d+)").replace_all(&outcome, "$2 $1")).out_of(number(&found[1]))
    });
    let failure = |(name, block): (&str, &str)| {
        let trace = pattern!(r"(?m)^-{70}$").split(block).nth(1).unwrap_or_default();
        let mut places = places(pattern!(r#"(?m)^  File "(.+)", line (\d+)"#), trace);
        places.reverse();
        let after_frames = trace.rsplit("\n  File ").next().unwrap_or_default().lines().skip(1);
        let mut said = after_frames.skip_while(|line| line.starts_with(' '));
        Failure::new(name, said.next().into_iter(), places).detailed(said)
    };
    let failures = blocks(pattern!(r"(?m)^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (.+)$"), printed);
    Results { counts, failures: failures.into_iter().map(failure).collect(), output: None }
}

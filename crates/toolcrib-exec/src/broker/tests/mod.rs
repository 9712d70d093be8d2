//! Runs real programs under the broker, with and without each sandbox, and checks what the recorder is told.

mod paths;
mod processes;

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use toolcrib_sys::descriptor;
use toolcrib_sys::process::{self, Mark, Setup};
use toolcrib_sys::sandbox::{self, Filter, Landlock};
use toolcrib_workspace::classifier::Settings;
use toolcrib_workspace::recording::Intent;

use super::guard::Guard;
use super::saving::{Descendants, Record};
use super::{Broker, Duties, is_available};
use crate::command::{Lockdown, Supervision};
use crate::policy::{Access, Area, GuardPlan, Role};

const BWRAP: &str = "/usr/bin/bwrap";
const PYTHON: &str = "/usr/bin/python3";

/// Lets a script make any system call.
const PRELUDE: &str = "import ctypes, errno, mmap, os, signal, socket, threading, time
libc = ctypes.CDLL(None, use_errno=True)
def error_of(act, *args):
    try:
        return errno.errorcode[ctypes.get_errno()] if act(*args) == -1 else 'ok'
    except OSError as error:
        return errno.errorcode[error.errno]
";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sandbox {
    None,
    Landlock,
    Bubblewrap,
}

/// Returns `is_present`. What is missing is a reported skip, and with `CI=true` a failure.
fn have(is_present: bool, what: &str) -> bool {
    if !is_present {
        assert!(std::env::var("CI").as_deref() != Ok("true") || !toolcrib_sys::platform::is_linux(), "needs {what}");
        let _ = writeln!(io::stderr(), "SKIPPED {}: needs {what}", std::thread::current().name().unwrap_or("a test"));
    }
    is_present
}

fn sandboxes() -> Vec<Sandbox> {
    let mut found = Vec::new();
    if have(is_available("/bin/sh".as_ref()), "a seccomp listener") && have(Path::new(PYTHON).exists(), PYTHON) {
        let probe = std::process::Command::new(BWRAP).args(["--unshare-all", "--ro-bind", "/", "/", "true"]).output();
        found.push(Sandbox::None);
        found.extend(have(sandbox::landlock_version() > 1, "Landlock").then_some(Sandbox::Landlock));
        found.extend(have(probe.is_ok_and(|probe| probe.status.success()), BWRAP).then_some(Sandbox::Bubblewrap));
    }
    found
}

/// Is given each line, such as `remove a/b`, while the call is stopped.
type Hook = Box<dyn FnMut(&str, u32, &Descendants) -> io::Result<()> + Send>;

/// Lists the intents. Paths in `root` are relative, and an intent that is wholly outside it is left out.
struct Log {
    root: PathBuf,
    lines: Arc<Mutex<Vec<String>>>,
    hook: Hook,
    requests: PipeReader,
    next_look: Option<Duration>,
}

impl Record for Log {
    fn before(&mut self, thread_id: u32, intent: Intent, processes: &Descendants) -> io::Result<()> {
        let (verb, paths) = match intent {
            Intent::Write { path, only_appends } => (if only_appends { "append" } else { "write" }, vec![path]),
            Intent::Create(path) => ("create", vec![path]),
            Intent::Link { from, to } => ("link", vec![from, to]),
            Intent::Remove(path) => ("remove", vec![path]),
            Intent::Rename { from, to, exchange } => (if exchange { "exchange" } else { "rename" }, vec![from, to]),
            Intent::ChangeMode(path) => ("mode", vec![path]),
        };
        assert!(paths.iter().all(|path| path.is_absolute() && !path.starts_with("/newroot")), "{paths:?}");
        if !paths.iter().any(|path| path.starts_with(&self.root)) {
            return Ok(());
        }

        let mut line = verb.to_owned();
        for path in paths {
            line += &format!(" {}", path.strip_prefix(&self.root).unwrap_or(path).display());
        }
        self.lines.lock().push(line.clone());
        (self.hook)(&line, thread_id, processes)
    }

    fn requests(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.requests.as_fd()]
    }

    fn next_look(&self) -> Option<Duration> {
        self.next_look
    }

    fn serve(&mut self, _: &Descendants) {
        if self.next_look.take().is_none() {
            self.requests.read_exact(&mut [0]).unwrap();
        }
        let served = std::fs::read_to_string(self.root.join("served")).unwrap_or_default();
        std::fs::write(self.root.join("served"), served + "x").unwrap();
    }
}

struct Scene {
    sandbox: Sandbox,
    root: PathBuf,
    hook: Hook,
    next_look: Option<Duration>,
    _directory: tempfile::TempDir,
}

struct Running {
    broker: Option<Broker>,
    mark: Mark,
    stdin: PipeWriter,
    output: PipeReader,
    requests: PipeWriter,
    lines: Arc<Mutex<Vec<String>>>,
    _directory: tempfile::TempDir,
}

struct Outcome {
    output: String,
    lines: Vec<String>,
}

impl Scene {
    /// A scratch directory, in which `preparation` has been run by a shell without a broker.
    fn new(sandbox: Sandbox, preparation: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap().join("root");
        std::fs::create_dir(&root).unwrap();
        let mut shell = std::process::Command::new("/bin/sh");
        assert!(shell.args(["-ec", preparation]).current_dir(&root).status().unwrap().success());
        Self { sandbox, root, hook: Box::new(|_, _, _| Ok(())), next_look: None, _directory: directory }
    }

    fn on_intent(self, hook: impl FnMut(&str, u32, &Descendants) -> io::Result<()> + Send + 'static) -> Self {
        Self { hook: Box::new(hook), ..self }
    }

    fn shell(self, script: &str) -> Running {
        self.start("/bin/sh", &["-ec", script])
    }

    fn python(self, script: &str) -> Running {
        self.start(PYTHON, &["-uIc", &format!("{PRELUDE}{script}")])
    }

    /// The scene's directory is the project, and all else may be read.
    fn guard_plan(&self) -> GuardPlan {
        let area = |top: &Path, access, role| Area { top: top.into(), access, role };
        GuardPlan {
            areas: vec![
                area("/".as_ref(), Access::Read, Role::Installed),
                area(&self.root, Access::Write, Role::Project),
            ],
            is_mounted: self.sandbox == Sandbox::Bubblewrap,
            classifier: Settings::new(&toolcrib_core::Config::default(), [self.root.as_path()]),
            allowed_secrets: Vec::new(),
            emptied: Vec::new(),
            session: self._directory.path().to_owned(),
            network: None,
            checks_signals: self.sandbox == Sandbox::Landlock,
        }
    }

    fn start(self, program: &str, args: &[&str]) -> Running {
        let mut setup = Setup::new(std::fs::File::open(&self.root).unwrap().into());
        let mut command = std::process::Command::new(if self.sandbox == Sandbox::Bubblewrap { BWRAP } else { program });
        let (second_filter, mut writer) = io::pipe().unwrap();
        writer.write_all(&Filter::new().to_bytes()).unwrap();
        drop(writer);

        let lockdown = match self.sandbox {
            Sandbox::None => Lockdown::None,
            Sandbox::Landlock => {
                let write = vec![self.root.clone(), "/dev/null".into(), "/proc".into()];
                setup.landlock = Some(Landlock { read: vec!["/".into()], write: write.clone() });
                Lockdown::Landlock { read: Vec::new(), write, network: false }
            }
            Sandbox::Bubblewrap => {
                command.args("--unshare-all --cap-drop ALL --ro-bind / / --proc /proc --dev /dev --bind".split(' '));
                command.args([&self.root, &self.root]).arg("--seccomp");
                command.arg(descriptor::make_inheritable(&second_filter).unwrap().to_string()).arg(program);
                Lockdown::Bubblewrap
            }
        };

        let plan = (self.sandbox != Sandbox::None).then(|| self.guard_plan());
        let (child_stdin, stdin) = io::pipe().unwrap();
        let streams = toolcrib_sys::fs::stat_open(&stdin).unwrap();
        let (output, child_output) = io::pipe().unwrap();
        command.args(args).env_clear().env("PATH", "/usr/bin:/bin").env("GIT_CONFIG_NOSYSTEM", "1");
        command.stdin(child_stdin).stdout(child_output.try_clone().unwrap()).stderr(child_output);

        let (requests_reader, requests) = io::pipe().unwrap();
        let lines = Arc::default();
        let Self { root, hook, next_look, _directory, .. } = self;
        let log = Log { root, lines: Arc::clone(&lines), hook, requests: requests_reader, next_look };
        let guard = plan.map(|plan| Guard::new(&plan, [streams; 3], Box::new(drop)).unwrap());
        let duties = Duties::new(&Supervision { lockdown, ..Supervision::default() }, Some(Box::new(log)), guard);

        let mark = Mark::new(fastrand::u64(..));
        setup.mark = Some(mark);
        duties.add_rules(setup.filter.insert(Filter::new()));
        let listener = process::spawn(command, setup).unwrap().listener.unwrap();
        let broker = Some(Broker::start(listener, duties).unwrap());
        Running { broker, mark, stdin, output, requests, lines, _directory }
    }
}

impl Running {
    fn finish(mut self) -> Outcome {
        drop(self.stdin);
        let mut output = String::new();
        self.output.read_to_string(&mut output).unwrap();
        drop(self.broker);
        Outcome { output, lines: std::mem::take(&mut self.lines.lock()) }
    }

    /// Waits until the program has printed one more byte.
    fn wait_for_output(&mut self) {
        self.output.read_exact(&mut [0]).unwrap();
    }

    /// Checks all that it printed, and every intent in order.
    #[track_caller]
    fn expect(self, output: &str, lines: &[&str]) {
        let outcome = self.finish();
        assert_eq!(outcome.output, output, "{:?}", outcome.lines);
        assert_eq!(outcome.lines, lines);
    }
}

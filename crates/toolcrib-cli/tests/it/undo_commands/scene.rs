//! A repository, an ordinary user who works in it by hand, and agents who work in it through a server.
//!
//! ```ignore
//! in_each(EVERY_WAY, |scene| {
//!     scene.you("mkdir notes; echo idea > notes/new");
//!     scene.agent(&[]).comes_back("rm -r notes");
//! });
//! ```

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use toolcrib::ErrorCode;

use crate::sandbox::rig::Rig;
use crate::support::{McpClient, Ran, assert_contains, eventually, skip};

/// Where commands run, which decides how they are recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Host,
    Bubblewrap,
    Landlock,
    Container,
}

pub const EVERY_WAY: &[Way] = &[Way::Host, Way::Bubblewrap, Way::Landlock];
pub const WITH_BROKER: &[Way] = &[Way::Bubblewrap, Way::Landlock];
pub const ON_THE_HOST: &[Way] = &[Way::Host];

/// Runs `case` in a new scene for each way. A failure in one way does not hide what the others do.
#[track_caller]
pub fn in_each(ways: &[Way], case: impl Fn(&mut Scene)) {
    if !cfg!(target_os = "linux") {
        return skip("these cases use Linux's programs and system calls");
    }
    let mut failed = Vec::new();
    for &way in ways {
        let Some(mut scene) = Scene::new(way) else { continue };
        println!("-- {way:?}");
        if catch_unwind(AssertUnwindSafe(|| case(&mut scene))).is_err() {
            failed.push(way);
        }
    }
    assert!(failed.is_empty(), "failed in {failed:?}");
}

/// Each repository starts with one committed file, `a`.
const FIRST_COMMIT: &str = "git config user.name t; git config user.email t@example.com; \
    echo 1 > a; git add a; git commit -qm one";

/// Prints what git's state means, however it is stored, and what `fsck` objects to.
const GIT_VALUES: &str = r#"set +e; export GIT_OPTIONAL_LOCKS=0; exec 2>&1
    git symbolic-ref -q HEAD; git rev-parse HEAD; git for-each-ref refs/heads refs/tags; git ls-files -s; git stash list
    ls "$(git rev-parse --git-dir)" | grep -i 'merge\|rebase\|shallow'; git fsck --no-dangling; true"#;

/// A command and the test signal to each other here, in a tagged cache, which undo does not record.
const SIGNALS: &str = ".signals";
pub const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55";

/// Each entry's mode, and its target or a summary of its bytes.
pub type Files = BTreeMap<PathBuf, String>;

#[derive(Clone, PartialEq)]
pub struct State {
    pub files: Files,
    pub git: String,
}

impl State {
    /// What `now` has otherwise, one line for each difference.
    pub fn differences(&self, now: &Self) -> String {
        let mut lines = String::new();
        for path in self.files.keys().chain(now.files.keys().filter(|path| !self.files.contains_key(*path))) {
            if self.files.get(path) != now.files.get(path) {
                lines += &format!("{path:?} is {:?}, not {:?}\n", now.files.get(path), self.files.get(path));
            }
        }
        if self.git != now.git {
            lines += &format!("git has\n{}and not\n{}", now.git, self.git);
        }
        lines
    }
}

pub struct Scene {
    rig: Rig,
    way: Way,
    /// The directory that agents and the person work in.
    pub root: PathBuf,
    /// Holds the mount namespace that has the small disk.
    namespace: Option<Program>,
}

impl Scene {
    /// `None` if the test has to be skipped.
    pub fn new(way: Way) -> Option<Self> {
        if way == Way::Landlock && !cfg!(target_os = "linux") {
            skip("only Linux has Landlock");
            return None;
        }
        let runtime = match way {
            Way::Host => "auto",
            Way::Bubblewrap => "bubblewrap",
            Way::Landlock => "landlock",
            Way::Container => "docker",
        };
        let rig = Rig::new(runtime, false, &[])?;
        let scene = Self { root: rig.workspace.root.clone(), rig, way, namespace: None };
        scene.you("printf '[user]\\nname = t\\nemail = t@example.com\\n' > ~/.gitconfig");
        scene.make_repository();
        Some(scene)
    }

    pub fn make_repository(&self) {
        self.you(&format!("git init -qb main; {FIRST_COMMIT}"));
    }

    /// Makes the repository anew, with an option for `git init`. False if the test has to be skipped.
    pub fn remake_repository(&self, option: &str) -> bool {
        if !self.you(&format!("rm -rf .git; git init -qb main {option} 2>&1 || true")).is_empty() {
            skip(&format!("this git lacks {option}"));
            return false;
        }
        self.you(FIRST_COMMIT);
        true
    }

    pub fn has_broker(&self) -> bool {
        WITH_BROKER.contains(&self.way)
    }

    /// The directory that holds the root, the home directory and the state.
    pub fn base(&self) -> &Path {
        &self.rig.workspace.base
    }

    /// Puts the state on an 8 MiB disk, `../disk`, that only this scene sees. False if the test has to be skipped.
    pub fn use_small_disk(&mut self) -> bool {
        let unshare = ["--map-root-user", "--mount"];
        if !self.rig.command("unshare").args(unshare).arg("true").status().is_ok_and(|status| status.success()) {
            skip("unshare cannot make a mount namespace here");
            return false;
        }
        let script = "mkdir -p ../disk; mount -t tmpfs -o size=8m tmpfs ../disk; echo; read line";
        self.namespace = Some(Program::start(self.rig.command("unshare").args(unshare).args(["sh", "-ec", script])));
        true
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = match &self.namespace {
            None => {
                let mut command = self.rig.command(program.as_ref());
                command.current_dir(&self.root);
                command
            }
            Some(holder) => {
                let mut command = self.rig.command("nsenter");
                command.args(["--user", "--mount", "--preserve-credentials", "--target", &holder.id().to_string()]);
                command.args(["sh", "-c", r#"cd "$0" && exec "$@""#]).arg(&self.root).arg(program.as_ref());
                command
            }
        };
        command.env("PATH", format!("{}:/usr/bin:/bin:/usr/sbin", directory_of_git().display()));
        command.env("XDG_STATE_HOME", self.base().join("disk/state")).stdin(Stdio::null());
        command
    }

    /// Runs a line as the person at a terminal, and gives what it printed.
    #[track_caller]
    pub fn you(&self, line: &str) -> String {
        Ran::of(self.command("sh").args(["-ec", line])).ok().trim_end().to_owned()
    }

    /// Starts a Python program of the person's, and waits for its first line.
    pub fn you_start(&self, source: &str) -> Program {
        Program::start(self.command("python3").args(["-uc", source]))
    }

    pub fn cli(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command(self.base().join("toolcrib")).args(arguments))
    }

    /// A new session with `--profile coding` and these settings.
    pub fn agent(&self, settings: &[&str]) -> Agent<'_> {
        let mut command = self.command(self.base().join("toolcrib"));
        command.args(["serve", "--profile", "coding", "--set", r#"tools=["files","edit","commands","git"]"#]);
        if self.way == Way::Host {
            command.args(["--set", "shell=host", "--set", "confine_commands=false"]);
        }
        command.args(self.rig.flags(settings));
        Agent { scene: self, client: McpClient::start(&mut command) }
    }

    /// `relative` as this process can reach it.
    fn path(&self, relative: &str) -> PathBuf {
        let path = self.root.join(relative);
        match &self.namespace {
            Some(holder) => format!("/proc/{}/root{}", holder.id(), path.display()).into(),
            None => path,
        }
    }

    pub fn has(&self, relative: &str) -> bool {
        self.path(relative).symlink_metadata().is_ok()
    }

    /// A file's text, without its last line break.
    #[track_caller]
    pub fn text(&self, relative: &str) -> String {
        let text = std::fs::read_to_string(self.path(relative));
        text.unwrap_or_else(|error| panic!("{relative}: {error}")).trim_end().to_owned()
    }

    /// Everything beneath the root but `.git` directories.
    pub fn files(&self) -> Files {
        let top = self.path("");
        let mut files = Files::new();
        let mut pending = vec![top.clone()];
        while let Some(directory) = pending.pop() {
            // A closed directory or file is known by its mode alone.
            for entry in std::fs::read_dir(directory).into_iter().flatten().flatten() {
                let path = entry.path();
                let Ok(metadata) = entry.metadata() else { continue };
                if entry.file_name() == ".git" || path == top.join(SIGNALS) {
                    continue;
                }
                let content = if metadata.is_symlink() {
                    format!("-> {}", path.read_link().unwrap().display())
                } else if metadata.is_file() {
                    summary(&std::fs::read(&path).unwrap_or_default())
                } else {
                    pending.extend(metadata.is_dir().then(|| path.clone()));
                    String::new()
                };
                let described = format!("{:o} {content}", metadata.permissions().mode());
                files.insert(path.strip_prefix(&top).unwrap().to_owned(), described);
            }
        }
        files
    }

    pub fn state(&self) -> State {
        State { files: self.files(), git: self.you(GIT_VALUES) + "\n" }
    }

    #[track_caller]
    pub fn assert_is(&self, expected: &State, when: &str) {
        let differences = expected.differences(&self.state());
        assert!(differences.is_empty(), "{when}:\n{differences}");
    }

    /// Shell text that waits until the test calls [`Scene::release`] with the same name.
    pub fn pause(&self, name: &str) -> String {
        self.you(&format!(
            "mkdir -p {SIGNALS}; cd {SIGNALS}; echo '{CACHE_TAG}' > CACHEDIR.TAG; echo '*' > .gitignore; rm -f {name}.*"
        ));
        format!(": > {SIGNALS}/{name}.paused; until [ -e {SIGNALS}/{name}.released ]; do sleep .02; done")
    }

    #[track_caller]
    pub fn wait_for_pause(&self, name: &str) {
        eventually("the command pauses", || self.has(&format!("{SIGNALS}/{name}.paused")));
    }

    pub fn release(&self, name: &str) {
        self.you(&format!(": > {SIGNALS}/{name}.released"));
    }
}

/// The tests' own git comes first, since the system's may be too old for reftables.
fn directory_of_git() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&path).find(|directory| directory.join("git").is_file()).unwrap()
}

fn summary(bytes: &[u8]) -> String {
    if bytes.len() <= 100 {
        return bytes.escape_ascii().to_string();
    }
    format!("{} bytes, {}", bytes.len(), &blake3::hash(bytes).to_hex()[..16])
}

/// A program that answers each line of input with a line. It is killed when dropped.
pub struct Program(Child);

impl Program {
    fn start(command: &mut Command) -> Self {
        let mut program = Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        program.read_line();
        program
    }

    fn read_line(&mut self) -> String {
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "the program ended");
        line.trim_end().to_owned()
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// Lets it take its next step, and gives its answer.
    pub fn step(&mut self) -> String {
        writeln!(self.0.stdin.as_mut().unwrap()).unwrap();
        self.read_line()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// What a call gave.
#[derive(Debug)]
pub struct Reply {
    pub text: String,
    pub change: Option<String>,
    /// The code, if the call failed.
    pub error: Option<String>,
}

impl Reply {
    fn of(result: &Value) -> Self {
        let string = |value: &Value| value.as_str().map(str::to_owned);
        let text = string(&result["content"][0]["text"]).unwrap_or_default();
        Self {
            text,
            change: string(&result["_meta"]["toolcrib/change"]),
            error: string(&result["_meta"]["toolcrib/code"]),
        }
    }

    /// The id of its change, given that it made one.
    #[track_caller]
    pub fn id(&self) -> String {
        self.change.clone().unwrap_or_else(|| panic!("no change was recorded: {}", self.text))
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.error, None, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn fails(self, code: ErrorCode) -> Self {
        assert_eq!(self.error.as_deref(), Some(code.as_str()), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert_contains(&self.text, part);
        self
    }

    pub fn exited_with_0(&self) -> bool {
        self.text.starts_with("exit code 0")
    }
}

/// One session.
pub struct Agent<'a> {
    scene: &'a Scene,
    client: McpClient,
}

impl Agent<'_> {
    pub fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        Reply::of(&self.client.call(tool, arguments))
    }

    /// Runs a line, which may fail or be refused.
    pub fn attempt(&mut self, line: &str) -> Reply {
        self.call("shell", json!({"command": line}))
    }

    /// Sends a line, and does not wait for its reply.
    pub fn send(&mut self, line: &str) -> u64 {
        self.client.send_call("shell", json!({"command": line}))
    }

    /// Runs a line that must succeed.
    #[track_caller]
    pub fn run(&mut self, line: &str) -> Reply {
        let reply = self.attempt(line);
        assert!(reply.exited_with_0(), "{line}: {}", reply.text);
        reply
    }

    /// Runs `first`, waits while `meanwhile` runs, and then runs `last`, all as one command.
    #[track_caller]
    pub fn run_around(&mut self, first: &str, meanwhile: impl FnOnce(), last: &str) -> Reply {
        let name = self.client.child.id().to_string();
        let line = format!("{first}; {}; {last}", self.scene.pause(&name));
        let call = self.send(&line);
        self.scene.wait_for_pause(&name);
        meanwhile();
        self.scene.release(&name);
        Reply::of(&self.client.result(call)).ok()
    }

    /// Starts a line in the background, and gives the process's id.
    #[track_caller]
    pub fn start(&mut self, line: &str) -> String {
        let text = self.call("shell", json!({"command": line, "background": true})).ok().text;
        let number = text.split_once("proc_").unwrap().1;
        format!("proc_{}", number.chars().take_while(char::is_ascii_digit).collect::<String>())
    }

    /// Waits for a background process to end.
    #[track_caller]
    pub fn wait(&mut self, process: &str) -> Reply {
        self.call("process_output", json!({"id": process, "until": "never printed"})).ok().says("exit code")
    }

    pub fn try_undo(&mut self, id: &str) -> Reply {
        self.call("undo", json!({"id": id}))
    }

    #[track_caller]
    pub fn undo(&mut self, id: &str) -> Reply {
        self.try_undo(id).ok()
    }

    /// Checks that the line changes something, that an undo restores the files and git's state exactly, and that the
    /// undo can be redone. It leaves everything as it was before the line.
    #[track_caller]
    pub fn comes_back(&mut self, line: &str) -> Reply {
        let before = self.scene.state();
        let reply = self.run(line);
        let after = self.scene.state();
        assert!(after != before, "`{line}` changed nothing");

        let undone = self.undo(&reply.id());
        self.scene.assert_is(&before, &format!("after undoing `{line}`"));
        let redone = self.undo(&undone.id());
        self.scene.assert_is(&after, &format!("after redoing `{line}`"));
        self.undo(&redone.id());
        self.scene.assert_is(&before, &format!("after undoing `{line}` again"));
        reply
    }

    /// Checks that whatever part of the line is allowed to happen comes back.
    #[track_caller]
    pub fn loses_nothing(&mut self, line: &str) -> Reply {
        let before = self.scene.state();
        let reply = self.attempt(line);
        if let Some(id) = &reply.change {
            self.undo(id);
        }
        self.scene.assert_is(&before, &format!("after `{line}` gave {:?}", reply.text));
        reply
    }
}

//! Fills a new pod with toolcrib and the fork's files, through one `kubectl exec`.
//!
//! ```text
//! this machine                         the image's /bin/sh
//!                               <──    x86_64
//!   bin/toolcrib 45000000, bytes ──>
//!                               <──    saved                  (and so on for each file)
//!   an empty line                ──>   starts toolcrib
//!                               <──    its version
//!   the archive                  ──>   exit code 0
//! ```

use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use toolcrib_core::call::Event;
use toolcrib_core::text::{human_size, shorten};
use toolcrib_core::{Call, Error, ErrorCode, Result, blocking};
use toolcrib_workspace::Site;
use toolcrib_workspace::fork::Fork;

use crate::kubectl::{Kubectl, complaint, own_program};
use crate::layout::{LAUNCHER, TOP, UNPACK_MARKER};
use crate::program::{Program, needs_binary};
use crate::transfer::{Pieces, Progress};

/// `head` may read past its count, so nothing more is sent until it has answered.
const RECEIVER: &str = r#"set -e; cd "$1"; shift; mkdir -p bin home; uname -m
while read -r name size && [ -n "$name" ]; do head -c "$size" > "$name"; chmod 700 "$name"; echo saved; done
exec "$@""#;

/// How long the pod may take no bytes, or give no answer.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Filling<'a> {
    pub site: &'a Site,
    pub fork: &'a Fork,
    pub kubectl: &'a Kubectl,
    pub pod: &'a str,
    pub program: &'a Program,
    pub version: &'a str,
    pub call: &'a Call,
}

impl Filling<'_> {
    /// Returns the files that were sent without their secrets.
    pub async fn run(&self) -> Result<Vec<String>> {
        let root = self.site.jail.root_path()?.to_string_lossy();
        let script = ["/bin/sh", "-c", RECEIVER, "sh", TOP, LAUNCHER, UNPACK_MARKER, &root];
        let mut pipe = Pipe::open(self.kubectl.command(&Kubectl::exec(self.pod, &script)))?;

        let machine = pipe.read_line().await.map_err(|error| self.kubectl.no_access(error.message()))?;
        if machine != self.program.machine {
            let machine = shorten(&machine, 40);
            return Err(needs_binary(&format!(
                "the pod is {machine}, and toolcrib is built for {}",
                self.program.machine
            )));
        }
        self.send_program(&mut pipe).await.map_err(|error| error.context("cannot send toolcrib to the pod"))?;

        let version = pipe.read_line().await;
        let version =
            version.map_err(|error| needs_binary(&format!("toolcrib does not run in the pod: {}", error.message())))?;
        if version != self.version {
            let version = shorten(&version, 60);
            return Err(needs_binary(&format!("the pod's binary is toolcrib {version}, and this is {}", self.version)));
        }
        self.send_project(pipe).await.map_err(|error| error.context("cannot send the project to the pod"))
    }

    async fn send_program(&self, pipe: &mut Pipe) -> Result<()> {
        self.call.report(Event::Progress("Sending toolcrib to the pod".to_owned()));
        let mut progress = Progress::new(self.call);
        for (name, path) in &self.program.files {
            let failed = |error| ErrorCode::IoError.with(format!("cannot read {}: {error}", path.display()));
            let file = tokio::fs::File::open(path).await.map_err(failed)?;
            let size = file.metadata().await.map_err(failed)?.len();
            let report = |sent| progress.report(|| format!("Sent {} of {}", human_size(sent), human_size(size)));
            pipe.send_file(&format!("bin/{name}"), file, size, report).await?;
        }
        for (name, text) in [("bin/run", self.program.launcher()), ("home/.gitconfig", self.git_identity().await?)] {
            pipe.send_file(name, text.as_bytes(), text.len() as u64, drop).await?;
        }
        pipe.write(b"\n").await
    }

    /// Commits in the pod are the user's. Their other settings name programs and files of this machine.
    async fn git_identity(&self) -> Result<String> {
        let mut settings = "[user]\n".to_owned();
        let Some(git) = own_program(self.site, "git")? else { return Ok(settings) };
        let mut ask = Command::new(git);
        ask.args(["config", "--null", "--get-regexp", r"^user\.(name|email)$"])
            .current_dir(self.site.jail.root_path()?);
        let listed = ask.output().await.map(|output| output.stdout).unwrap_or_default();

        for entry in String::from_utf8_lossy(&listed).split('\0') {
            if let Some((key, value)) = entry.strip_prefix("user.").and_then(|entry| entry.split_once('\n')) {
                // Git reads quotes and backslashes as JSON writes them.
                settings += &format!("{key} = {}\n", serde_json::json!(value));
            }
        }
        Ok(settings)
    }

    async fn send_project(&self, mut pipe: Pipe) -> Result<Vec<String>> {
        self.call.report(Event::Progress("Sending the project to the pod".to_owned()));
        let mut progress = Progress::new(self.call);
        let fork = self.fork.clone();
        let (mut pieces, mut ready) = Pieces::channel();
        let packing = blocking(move || {
            let report = |done, all| progress.report(|| format!("Sent {} of {}", human_size(done), human_size(all)));
            fork.mirror()?.pack(&mut pieces, report).map(|blanked| (blanked, pieces.into_rest()))
        });
        let writer = &mut pipe;
        let sending = async move {
            while let Some(piece) = ready.recv().await {
                writer.write(&piece).await?;
            }
            Result::<()>::Ok(())
        };

        let (packed, sent) = tokio::join!(packing, sending);
        sent?;
        let (blanked, last_piece) = packed?;
        pipe.write(&last_piece).await?;
        pipe.read_line().await?;
        self.call.report(Event::Progress("The pod has the project".to_owned()));
        Ok(blanked)
    }
}

/// A running `kubectl exec`. Its errors have the end of its stderr.
struct Pipe {
    child: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
}

impl Pipe {
    fn open(mut command: Command) -> Result<Self> {
        let mut child = command.spawn().map_err(|error| failure(format!("cannot run `kubectl`: {error}")))?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or_else(|| failure("it has no pipes"))?;
        Ok(Self { child, stdin, stdout: BufReader::new(stdout) })
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match tokio::time::timeout(STALL_TIMEOUT, self.stdin.write_all(bytes)).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(_)) => Err(self.last_words().await),
            Err(_) => Err(stalled()),
        }
    }

    async fn read_line(&mut self) -> Result<String> {
        let mut line = String::new();
        match tokio::time::timeout(STALL_TIMEOUT, (&mut self.stdout).take(200).read_line(&mut line)).await {
            Ok(Ok(1..)) => Ok(line.trim_end().to_owned()),
            Ok(_) => Err(self.last_words().await),
            Err(_) => Err(stalled()),
        }
    }

    async fn send_file(
        &mut self,
        name: &str,
        content: impl AsyncRead + Unpin,
        size: u64,
        mut progress: impl FnMut(u64),
    ) -> Result<()> {
        self.write(format!("{name} {size}\n").as_bytes()).await?;
        let mut content = content.take(size);
        let mut piece = vec![0; 1 << 20];
        while content.limit() > 0 {
            let length = content.read(&mut piece).await.map_err(failure)?;
            if length == 0 {
                return Err(failure(format!("{name} was cut short while it was read")));
            }
            self.write(&piece[..length]).await?;
            progress(size - content.limit());
        }
        self.read_line().await.map(drop)
    }

    async fn last_words(&mut self) -> Error {
        let mut said = Vec::new();
        if let Some(stderr) = self.child.stderr.take() {
            let _ = tokio::time::timeout(STALL_TIMEOUT, stderr.take(64 << 10).read_to_end(&mut said)).await;
        }
        failure(if said.is_empty() { "`kubectl exec` ended too soon".to_owned() } else { complaint(&said) })
    }
}

fn stalled() -> Error {
    failure(format!("the pod was silent for {} s", STALL_TIMEOUT.as_secs()))
}

fn failure(reason: impl ToString) -> Error {
    ErrorCode::IoError.with(reason.to_string())
}

//! One Python process in the sandbox, and the conversation with it.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use toolcrib_core::authoring::Workshop;
use toolcrib_core::process::{Connection, Exit, PythonWorker, ScratchFile, Service, Services, clean};
use toolcrib_core::text::{decode, human_size};
use toolcrib_core::{Config, Error, ErrorCode, Result};

const RUNNER: [(&str, &str); 2] =
    [("runner.py", include_str!("runner.py")), ("runner_signatures.py", include_str!("runner_signatures.py"))];
const MAX_REPLY_BYTES: usize = 32 << 20;
const MAX_PRINTED_BYTES: usize = 4000;
/// Python's own start is not charged to the first call.
const START_SECONDS: f64 = 60.0;

/// The handles that running authored code takes.
pub(super) type Means = (Services, Workshop, Arc<Config>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    Lasting,
    ThrownAway,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply {
    Value(Value),
    Error(String),
}

/// Dropping it ends the process, as a cancelled call needs.
pub(super) struct Worker {
    connection: Connection,
    /// The end of what the last request printed.
    printed: Vec<u8>,
    /// It answered the last request, so it can take another.
    in_step: bool,
    /// The last request reached it.
    heard: bool,
}

impl Worker {
    pub async fn start((services, workshop, _): &Means, files: &[ScratchFile], home: Home) -> Result<Self> {
        if home == Home::Lasting {
            workshop.prepare_data().await?;
        }
        let runner = RUNNER.map(|(path, source)| ScratchFile::default().path(path).content(source.as_bytes().to_vec()));
        let files: Vec<ScratchFile> = runner.into_iter().chain(files.iter().map(as_python_reads_it)).collect();
        // `-s`: packages in the home directory, which tools can write, must not change how Python starts.
        let request = PythonWorker::default()
            .args(["-s", "-B", "-X", "utf8", "runner.py"])
            .files(files)
            .lasting_home(home == Home::Lasting);
        let connection = services.open(Service::Authored(request)).await?;
        let mut worker = Self { connection, printed: Vec::new(), in_step: false, heard: false };
        worker.ask(&json!({"operation": "ready"}), START_SECONDS).await.map_err(|error| {
            ErrorCode::Unavailable
                .with(format!("authored tools need Python 3.9 or later to start: {}", error.message()))
        })?;
        Ok(worker)
    }

    /// Has it work for the call that `means` belong to.
    pub fn serve(&mut self, (services, ..): &Means) -> Result<()> {
        services.adopt(&mut self.connection)
    }

    pub fn is_usable(&self) -> bool {
        self.in_step
    }

    /// Whether it had ended before the last request, which therefore did nothing.
    pub fn missed_request(&self) -> bool {
        !self.heard
    }

    /// Calls a function, and returns its result as text.
    pub async fn call(&mut self, file: &str, function: &str, arguments: &Value, seconds: f64) -> Result<String> {
        let request = json!({"operation": "call", "file": file, "function": function, "arguments": arguments});
        serde_json::from_value(self.ask(&request, seconds).await?).map_err(|_| out_of_step())
    }

    /// An exception is `tool_failed`, and so is a crash.
    pub async fn ask(&mut self, request: &Value, seconds: f64) -> Result<Value> {
        (self.in_step, self.heard) = (false, false);
        self.printed.clear();
        let limit = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        let Ok(line) = tokio::time::timeout(limit, self.exchange(request)).await else {
            self.heard = true;
            let message = format!("it was stopped after {} s (`command_timeout`)", (seconds * 100.0).round() / 100.0);
            return Err(self.end_with(ErrorCode::Timeout.with(message)).await);
        };
        let reply = serde_json::from_slice(&line?).map_err(|_| out_of_step())?;
        self.in_step = true;
        match reply {
            Reply::Value(value) => Ok(value),
            Reply::Error(message) => Err(ErrorCode::ToolFailed.with(message)),
        }
    }

    async fn exchange(&mut self, request: &Value) -> Result<Vec<u8>> {
        // If it has ended, the first receive says how.
        self.heard = self.connection.send(format!("{request}\n").into_bytes()).await.is_ok();
        let mut line = Vec::new();
        while line.last() != Some(&b'\n') {
            let received = self.connection.receive(START_SECONDS).await?;
            self.keep_printed(&received.stderr);
            line.extend_from_slice(&received.stdout);
            if line.len() > MAX_REPLY_BYTES {
                let limit = human_size(MAX_REPLY_BYTES as u64);
                return Err(ErrorCode::TooLarge.with(format!("the result is over {limit}; return less")));
            }
            if let Some(exit) = received.exit.filter(|_| line.last() != Some(&b'\n')) {
                return Err(self.with_printed(crash(&exit)));
            }
        }
        Ok(line)
    }

    /// Ends the process, and returns the end of what the last request printed.
    pub async fn end(&mut self) -> Option<String> {
        self.in_step = false;
        if let Ok(last) = self.connection.kill().await {
            self.keep_printed(&last.stderr.into_bytes());
        }
        self.take_printed()
    }

    /// Ends the process, and adds what it printed to `error`.
    pub async fn end_with(&mut self, error: Error) -> Error {
        followed_by(error, self.end().await)
    }

    fn with_printed(&mut self, error: Error) -> Error {
        followed_by(error, self.take_printed())
    }

    fn take_printed(&mut self) -> Option<String> {
        let bytes = std::mem::take(&mut self.printed);
        let torn = bytes.iter().take_while(|byte| *byte & 0xC0 == 0x80).count();
        let heading = if bytes.len() < MAX_PRINTED_BYTES { "printed" } else { "printed (truncated to its end)" };
        let text = clean(&bytes[torn..]);
        (!text.trim().is_empty()).then(|| format!("{heading}: {}", text.trim_end()))
    }

    fn keep_printed(&mut self, bytes: &[u8]) {
        self.printed.extend_from_slice(bytes);
        self.printed.drain(..self.printed.len().saturating_sub(MAX_PRINTED_BYTES));
    }
}

fn followed_by(error: Error, printed: Option<String>) -> Error {
    printed.map_or_else(|| error.clone(), |printed| error.code().with(format!("{}\n{printed}", error.message())))
}

fn crash(exit: &Exit) -> Error {
    let how = exit.signal.as_ref().map_or_else(|| format!("with exit code {}", exit.code), |name| format!("by {name}"));
    let notes: String = exit.notes.iter().map(|note| format!("; {note}")).collect();
    ErrorCode::ToolFailed.with(format!("the Python process ended {how} before it answered{notes}"))
}

fn out_of_step() -> Error {
    ErrorCode::ToolFailed.with("the code wrote to a file descriptor that it had not opened, and its result was lost")
}

/// Python cannot read UTF-16, which Windows tools often save.
fn as_python_reads_it(file: &ScratchFile) -> ScratchFile {
    let decoded = file.path.ends_with(".py").then(|| decode(&file.path, &file.content, None).ok()).flatten();
    let content = match decoded.filter(|decoded| decoded.encoding.is_utf16() && !decoded.lossy) {
        Some(decoded) => decoded.text.as_bytes().to_vec(),
        None => file.content.to_vec(),
    };
    ScratchFile::default().path(format!("tools/{}", file.path)).content(content)
}

//! The worker backend: parsers of untrusted files run in a helper process, one for each task.
//!
//! A parser that crashes, loops or eats memory then costs one call, and not the server. This file is the server's end.
//! `process` is the worker's, and `protocol` is what the two say to each other.

mod process;
mod protocol;

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::Semaphore;
use toolcrib_core::worker::{Ending, Task, WorkerBackend};
use toolcrib_core::{Bytes, Error, ErrorCode, Ports, Result};
use toolcrib_sys::signal;
use toolcrib_workspace::Site;

pub(crate) use process::main;

use crate::helper;
use protocol::{GREETING, Reply, Request};

/// Bounds the memory that a burst of calls can take.
const MAX_WORKERS: usize = 4;
/// A worker that gets no processor time is still stopped, after this many times its cap.
const WALL_CLOCK_FACTOR: u64 = 10;
const KEPT_STDERR_BYTES: usize = 4096;

struct Workers {
    site: Site,
    slots: Semaphore,
}

pub fn install(site: &Site, ports: &mut Ports) {
    let workers = Workers { site: site.clone(), slots: Semaphore::new(MAX_WORKERS) };
    ports.set::<dyn WorkerBackend>(Arc::new(workers));
}

#[async_trait]
impl WorkerBackend for Workers {
    async fn run(&self, task: Task) -> Result<Ending> {
        let program = &helper::program(&self.site).ok_or_else(|| unavailable("there is no program to start as one"))?;
        let _slot = self.slots.acquire().await;

        let mut child = Command::new(program)
            .arg(helper::WORKER_MARKER)
            .env_clear()
            .envs(toolcrib_sys::platform::helper_variable())
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| unavailable(&format!("{} cannot be started: {error}", program.display())))?;

        let timeout = Duration::from_secs(task.seconds.saturating_mul(WALL_CLOCK_FACTOR));
        tokio::time::timeout(timeout, exchange(program, &mut child, task)).await.unwrap_or(Ok(Ending::OutOfTime))
    }
}

fn unavailable(reason: &str) -> Error {
    ErrorCode::Unavailable.with(format!(
        "this needs a worker process, and {reason}. The host program can call `toolcrib::init()` first in `main`, set \
         `worker_program` to a `toolcrib` binary of version {}, or have one on its PATH",
        env!("CARGO_PKG_VERSION")
    ))
}

/// Sends the task, and reads the reply or else explains why there is none.
async fn exchange(program: &Path, child: &mut Child, mut task: Task) -> Result<Ending> {
    let (Some(mut stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(ErrorCode::Internal.with("the worker has no pipes"));
    };

    let mut stdout = BufReader::new(stdout);
    let mut greeting = [0; GREETING.len()];
    if stdout.read_exact(&mut greeting).await.is_err() || greeting != GREETING.as_bytes() {
        return Err(unavailable(&format!("{} does not answer as one of this version", program.display())));
    }

    let input = std::mem::take(&mut task.input);
    let mut header = serde_json::to_vec(&Request { task, input_length: input.len() })
        .map_err(|error| ErrorCode::Internal.with(error.to_string()))?;
    header.push(b'\n');
    // It is only lent, since the worker exits when its stdin closes.
    let open_stdin = &mut stdin;
    let send = async move {
        open_stdin.write_all(&header).await?;
        open_stdin.write_all(&input).await
    };

    // A failed write means that the worker has died, which its status explains better.
    let (_, reply, stderr) = tokio::join!(send, receive(stdout), tail(stderr));
    let status = child.wait().await.map_err(|error| ErrorCode::IoError.with(format!("lost the worker: {error}")))?;
    Ok(reply.unwrap_or_else(|| diagnose(status, &stderr)))
}

async fn receive(mut stdout: BufReader<ChildStdout>) -> Option<Ending> {
    let mut header = String::new();
    stdout.read_line(&mut header).await.ok()?;
    let Reply { ending, output_length } = serde_json::from_str(&header).ok()?;

    let mut output = Vec::new();
    let length = stdout.take(output_length).read_to_end(&mut output).await.ok()?;
    (length as u64 == output_length).then_some(match ending {
        Ending::Output(_) => Ending::Output(Bytes(output)),
        other => other,
    })
}

/// Reads `stream` to its end, and keeps the last of it.
async fn tail(mut stream: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::with_capacity(2 * KEPT_STDERR_BYTES);
    while let Ok(1..) = stream.read_buf(&mut kept).await {
        kept.drain(..kept.len().saturating_sub(KEPT_STDERR_BYTES));
    }
    String::from_utf8_lossy(&kept).into_owned()
}

/// Rust's runtime aborts on a failed allocation and on a stack overflow alike, and only what it prints tells which.
fn diagnose(status: ExitStatus, stderr: &str) -> Ending {
    match status.signal() {
        Some(signal::XCPU) => Ending::OutOfTime,
        Some(_) if stderr.contains("overflowed its stack") => Ending::OutOfStack,
        // Rust's words, and tree-sitter's.
        Some(_) if stderr.contains("memory allocation of") || stderr.contains("failed to allocate") => {
            Ending::OutOfMemory
        }
        _ => Ending::Crashed(format!("the worker ended with {status}")),
    }
}

//! The worker process itself. It reads one task, lowers its own limits, runs the job, and prints the reply.

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::time::Duration;

use toolcrib_core::text::shorten;
use toolcrib_core::worker::{Ending, Job, Task};
use toolcrib_core::{Bytes, ErrorCode};
use toolcrib_sys::resource::{Resource, lower_soft_limit, peak_memory};
use toolcrib_sys::{descriptor, platform};

use super::protocol::{GREETING, Reply, Request};

const STACK_BYTES: usize = 64 << 20;
/// For the program's own data and the thread that watches the server.
const OVERHEAD_BYTES: u64 = 32 << 20;

/// The worker's `main`. It returns the exit code.
pub fn main(jobs: &[Job]) -> i32 {
    i32::from(serve(jobs).is_err())
}

fn serve(jobs: &[Job]) -> io::Result<()> {
    // Some parsers print, which must not mix with the reply.
    let mut replies = File::from(descriptor::take_stdout()?);
    replies.write_all(GREETING.as_bytes())?;

    let mut ending = run(read_task()?, jobs).unwrap_or_else(|error| {
        Ending::Failed(ErrorCode::Unavailable.with(format!("the worker could not be set up: {error}")))
    });

    let output = match &mut ending {
        Ending::Output(output) => std::mem::take(output),
        _ => Bytes::default(),
    };
    let header = serde_json::to_string(&Reply { ending, output_length: output.len() as u64 })? + "\n";
    replies.write_all(header.as_bytes())?;
    replies.write_all(&output)
}

fn read_task() -> io::Result<Task> {
    let mut stdin = io::stdin().lock();
    let mut header = String::new();
    stdin.read_line(&mut header)?;
    let Request { task, input_length } = serde_json::from_str(&header)?;

    let mut input = vec![0; input_length];
    stdin.read_exact(&mut input)?;
    Ok(task.input(input))
}

fn run(task: Task, jobs: &[Job]) -> io::Result<Ending> {
    let job = *jobs.iter().find(|job| job.name == task.job).ok_or_else(|| {
        io::Error::other(format!("it was built without `{}`; point `worker_program` at a full build", task.job))
    })?;
    exit_with_server()?;
    limit_resources(&task)?;

    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    Ok(match thread.spawn(move || (job.run)(task.parameters, task.input.0))?.join() {
        Ok(Ok(output)) => Ending::Output(Bytes(output)),
        Ok(Err(error)) => Ending::Failed(error),
        Err(panic) => {
            match panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str)) {
                Some("capacity overflow") => Ending::OutOfMemory,
                reason => Ending::Crashed(shorten(reason.unwrap_or("no reason given"), 200).into_owned()),
            }
        }
    })
}

/// The server sends nothing after the task, so the end of stdin means that it is gone.
fn exit_with_server() -> io::Result<()> {
    let watch = || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

/// These are soft limits, because at the hard limit on time the kernel sends a signal that does not tell why.
fn limit_resources(task: &Task) -> io::Result<()> {
    lower_soft_limit(Resource::CoreDumpBytes, 0)?;
    lower_soft_limit(Resource::ProcessorSeconds, task.seconds)?;

    if platform::is_linux() {
        let fixed_bytes = task.input.len() as u64 + STACK_BYTES as u64 + OVERHEAD_BYTES;
        lower_soft_limit(Resource::DataBytes, task.memory.saturating_add(fixed_bytes))?;
    } else {
        abort_past(task.memory.saturating_add(STACK_BYTES as u64))?;
    }

    // With no descriptor to spare, a job can open neither a file nor a socket.
    lower_soft_limit(Resource::OpenFiles, 0)
}

/// Ends the process once it has grown by `bytes`. macOS refuses any useful limit on data, so this one is checked.
fn abort_past(bytes: u64) -> io::Result<()> {
    let limit = peak_memory().saturating_add(bytes);
    let watch = move || {
        while peak_memory() <= limit {
            std::thread::sleep(Duration::from_millis(10));
        }
        let _ = io::stderr().write_all(b"failed to allocate");
        std::process::abort();
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

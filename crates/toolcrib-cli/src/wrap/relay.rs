//! Connects a wrapped program to the user's terminal, or to whatever else toolcrib's own streams are.
//!
//! The program is in a session of its own, where the user's terminal could not send it Ctrl-C or a new size. So it gets a
//! terminal of its own, and two threads copy between the two. Pipes and files it gets as they are.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::Notify;
use toolcrib_sys::console::{self, RawMode};
use toolcrib_sys::descriptor::{self, Readiness};
use toolcrib_sys::terminal::Terminal;
use toolcrib_sys::{process, signal};

/// The key as terminals send it: plainly, in kitty's keyboard protocol, and in xterm's `modifyOtherKeys`.
const CTRL_Z: [&[u8]; 3] = [b"\x1a", b"\x1b[122;5u", b"\x1b[27;5;122~"];
/// A program that draws the whole screen restores the terminal before it asks to be stopped.
const TIME_TO_LEAVE_THE_SCREEN: Duration = Duration::from_millis(300);

pub struct Relay {
    controller: File,
    raw_mode: Option<RawMode>,
    output: Option<JoinHandle<()>>,
    /// Closing it leaves what is typed from then on to the user's shell.
    stop_input: Option<PipeWriter>,
    ctrl_z: Arc<Notify>,
}

/// The program's stdin, stdout and stderr, and the relay if they are a terminal.
pub fn open() -> io::Result<([OwnedFd; 3], Option<Relay>)> {
    let stderr = io::stderr().as_fd().try_clone_to_owned()?;
    // In a pipeline or in the background, the keyboard is another program's too.
    if !io::stdout().is_terminal() || !console::is_in_foreground(io::stdin()) {
        let stdin = io::stdin().as_fd().try_clone_to_owned()?;
        return Ok(([stdin, io::stdout().as_fd().try_clone_to_owned()?, stderr], None));
    }

    let Terminal { controller, device } = Terminal::open(0, 0)?;
    console::copy_modes(io::stdin(), &device)?;
    console::copy_size(io::stdin(), &device)?;
    let stderr = if stderr.is_terminal() { device.try_clone()? } else { stderr };
    let relay =
        Relay { controller: controller.into(), raw_mode: None, output: None, stop_input: None, ctrl_z: Arc::default() };
    Ok(([device.try_clone()?, device, stderr], Some(relay)))
}

impl Relay {
    /// Call it once the program has started, so that an error before that is shown on an ordinary terminal.
    pub fn start(&mut self) -> io::Result<()> {
        self.take_terminal()?;

        let (stop_reader, stop) = io::pipe()?;
        self.stop_input = Some(stop);
        let keyboard = Keyboard { terminal: io::stdin().as_fd().try_clone_to_owned()?.into(), stop: stop_reader };
        let to_program = self.controller.try_clone()?;
        let ctrl_z = self.ctrl_z.clone();
        let watch = move |typed: &[u8]| {
            if CTRL_Z.contains(&typed) {
                ctrl_z.notify_one();
            }
        };
        std::thread::Builder::new().spawn(move || copy(keyboard, to_program, watch))?;

        let screen = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let from_program = self.controller.try_clone()?;
        self.output = Some(std::thread::Builder::new().spawn(move || copy(from_program, screen, |_| {}))?);
        Ok(())
    }

    pub fn resize(&self) -> io::Result<()> {
        console::copy_size(io::stdin(), &self.controller)
    }

    /// Returns a moment after each Ctrl-Z.
    pub async fn ctrl_z(&self) {
        self.ctrl_z.notified().await;
        tokio::time::sleep(TIME_TO_LEAVE_THE_SCREEN).await;
    }

    /// If the Ctrl-Z was meant for `program` as a whole, stops it and toolcrib until the user's shell continues them.
    ///
    /// The system does not do that itself, since the program's own terminal has no shell that could continue it.
    pub fn suspend(&mut self, program: u32) -> io::Result<()> {
        if !console::would_suspend(&self.controller, program) {
            return Ok(());
        }

        process::kill_group(program, signal::STOP)?;
        self.raw_mode = None;
        let continued = process::kill(std::process::id(), signal::STOP).and_then(|()| self.take_terminal());
        process::kill_group(program, signal::CONT).and(continued)
    }

    fn take_terminal(&mut self) -> io::Result<()> {
        self.raw_mode = Some(RawMode::enter(io::stdin())?);
        self.resize()
    }

    /// Shows the last of the output. Call it when none of the program's processes is left.
    pub fn finish(mut self) {
        self.stop_input = None;
        if let Some(output) = self.output.take() {
            let _ = output.join();
        }
    }
}

/// The user's terminal, which seems to end when `stop` is closed.
struct Keyboard {
    terminal: File,
    stop: PipeReader,
}

impl Read for Keyboard {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match descriptor::poll([Some(self.stop.as_fd()), Some(self.terminal.as_fd())], None) {
            [Readiness::Idle, Readiness::Idle] => Err(io::ErrorKind::Interrupted.into()),
            [Readiness::Idle, _] => self.terminal.read(buffer),
            _ => Ok(0),
        }
    }
}

/// It reads on after a failed write, since a program whose output nobody takes could not even end.
fn copy(mut from: impl Read, mut to: File, watch: impl Fn(&[u8])) {
    let mut buffer = [0; 16 << 10];
    loop {
        match from.read(&mut buffer) {
            Ok(length @ 1..) => {
                let _ = to.write_all(&buffer[..length]);
                watch(&buffer[..length]);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            // A terminal signals its end with an error.
            _ => return,
        }
    }
}

//! A wrapped program in a person's interactive shell.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use toolcrib_sys::terminal::Terminal;

use super::started_by;
use crate::support::{BINARY, Ran, Workspace, have};

struct Person {
    keyboard: File,
    screen: Arc<Mutex<String>>,
}

impl Person {
    fn types(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `text`, and forgets the screen up to its end.
    #[track_caller]
    fn sees(&self, text: &str) {
        crate::support::eventually(&format!("the terminal shows {text:?}"), || {
            let mut screen = self.screen.lock().unwrap();
            screen.find(text).map(|start| screen.replace_range(..start + text.len(), "")).is_some()
        });
    }
}

#[test]
fn keys_sizes_and_job_control_reach_the_program_and_the_terminal_is_restored() {
    if !have(&["bwrap", "setsid", "python3"]) {
        return;
    }
    let program = "import os, signal, sys
signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b'width %d.' % os.get_terminal_size().columns))
signal.signal(signal.SIGINT, lambda *_: os.write(1, b'interrupted'))
print('width', os.get_terminal_size().columns, 'of', os.environ['TERM'])
for line in sys.stdin: print(line.upper())
sys.exit(9)";
    let workspace = Workspace::with(&[("program.py", program)]);
    let Terminal { controller, device } = Terminal::open(24, 80).unwrap();
    let stty = |arguments: &[&str]| {
        Ran::of(started_by(&["stty"], &workspace).args(arguments).stdin(device.try_clone().unwrap())).ok()
    };
    let modes = stty(&["-g"]);

    let mut shell = started_by(&["setsid", "-c", "sh", "-i"], &workspace);
    let end = || device.try_clone().unwrap();
    let mut shell = shell.env("TERM", "vt100").stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
    let mut person = Person { keyboard: controller.into(), screen: Arc::default() };
    let mut output = person.keyboard.try_clone().unwrap();
    let screen = person.screen.clone();
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = output.read(&mut buffer) {
            let text = String::from_utf8_lossy(&buffer[..length]);
            print!("{text}");
            screen.lock().unwrap().push_str(&text);
        }
    });

    person.types(&format!("'{BINARY}' wrap python3 program.py\n"));
    person.sees("width 80 of vt100");
    person.types("hello\r");
    person.sees("HELLO");
    stty(&["cols", "101"]);
    person.sees("width 101.");
    person.types("\x03");
    person.sees("interrupted");

    person.types("\x1a");
    person.sees("Stopped");
    assert_eq!(stty(&["-g"]), modes);
    person.types("fg\n");
    crate::support::eventually("the program has the terminal again", || stty(&["-g"]) != modes);
    person.types("again\r");
    person.sees("AGAIN");

    person.types("\x04");
    person.sees("python3 changed nothing");
    assert_eq!(stty(&["-g"]), modes);
    person.types("exit $?\n");
    crate::support::eventually("the shell has read its next line", || shell.try_wait().unwrap().is_some());
    assert_eq!(shell.wait().unwrap().code(), Some(9));
}

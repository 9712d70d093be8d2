//! Asks the person at the terminal for approval.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::sync::{Mutex, PoisonError};

use toolcrib::{Approval, Question};

/// Calls that overlap ask one at a time. It holds the answers of "always", for the questions that were already waiting.
static TURN: Mutex<Vec<(String, bool)>> = Mutex::new(Vec::new());

/// Not stdin, which may hold the arguments or the prompt.
fn open() -> std::io::Result<File> {
    File::options().read(true).write(true).open("/dev/tty")
}

pub fn is_present() -> bool {
    open().is_ok()
}

pub async fn ask(question: Question) -> Approval {
    // A thread of its own, since an exit must not wait for the answer.
    let (answer, answered) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || converse(&question).map(|approval| answer.send(approval)));
    answered.await.unwrap_or_else(|_| Approval::No("the terminal gave no answer".to_owned()))
}

fn converse(question: &Question) -> std::io::Result<Approval> {
    let mut always = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let tool = (question.tool.clone(), question.lifts_guard);
    if always.contains(&tool) {
        return Ok(Approval::Session);
    }
    let mut terminal = open()?;
    write!(terminal, "\n{question}\n\ny: yes   a: always, for this tool   anything else: no, and why\n> ")?;
    let mut line = String::new();
    BufReader::new(terminal).read_line(&mut line)?;
    Ok(match line.trim().to_lowercase().as_str() {
        "y" | "yes" => Approval::Once,
        "a" | "always" => {
            always.push(tool);
            Approval::Session
        }
        "n" | "no" => Approval::No(String::new()),
        _ => Approval::No(line),
    })
}

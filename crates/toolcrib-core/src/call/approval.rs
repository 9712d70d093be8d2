//! Asks a person before a call that the `ask` setting names takes effect.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::BoxFuture;

use super::Consent;
use crate::config::Keys;
use crate::text::human_size;
use crate::{ErrorCode, Result, Session};

/// The most of an action that a person is shown.
pub const MAX_SHOWN_BYTES: usize = 256 << 10;

/// Claude Code shows only this much of a question, so an action says what matters in its first two lines.
const LINES_ALWAYS_SHOWN: usize = 3;

/// A call that waits for a person.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    /// The tool's name.
    pub tool: String,
    /// What will be done: the diff, the exact command, or else the arguments. Keys are hidden, and characters that
    /// could steer a terminal are escaped.
    pub action: String,
    /// Whether the call lifts a guard.
    pub lifts_guard: bool,
}

impl std::fmt::Display for Question {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let unguarded = if self.lifts_guard { ", with a guard lifted (unsafe)" } else { "" };
        let action = self.action.trim_end();
        let length = match action.lines().count() {
            lines if lines >= LINES_ALWAYS_SHOWN => format!(" ({lines} lines follow)"),
            _ => String::new(),
        };
        write!(f, "Allow this {} call{unguarded}?{length}\n{action}", self.tool)
    }
}

/// A person's answer to a [`Question`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// Do what was shown.
    Once,
    /// Do it, and do not ask about this tool again while the toolbox lives.
    Session,
    /// Do nothing. The model reads the reason, which may be empty.
    No(String),
}

/// Puts a question to a person. `None` means that nobody could be asked.
pub type Approver = Arc<dyn Fn(Question) -> BoxFuture<'static, Option<Approval>> + Send + Sync>;

/// The tools that were approved for the session, each with whether that was for calls that lift a guard.
#[derive(Default)]
struct Standing(Mutex<HashSet<(String, bool)>>);

/// The questions of one call.
pub(crate) struct Asking {
    tool: (String, bool),
    approver: Option<Approver>,
    keys: Keys,
    standing: Arc<Standing>,
    /// A call that is run again after a conflict does not repeat a question.
    approved: Mutex<HashSet<String>>,
    /// For a call that only reads, the first yes covers all of its requests.
    asks_once: bool,
    on_answer: Box<dyn Fn(&'static str) + Send + Sync>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Asking {
    /// `None` if the tool is approved for the session.
    pub fn consent(
        (tool, lifts_guard): (&str, bool),
        asks_once: bool,
        session: &Session,
        approver: Option<Approver>,
        keys: Keys,
        on_answer: impl Fn(&'static str) + Send + Sync + 'static,
    ) -> Option<Consent> {
        let (tool, standing) = ((tool.to_owned(), lifts_guard), session.state::<Standing>());
        if lock(&standing.0).contains(&tool) {
            on_answer("session");
            return None;
        }
        let on_answer = Box::new(on_answer);
        let asking =
            Arc::new(Self { tool, approver, keys, standing, approved: Mutex::default(), asks_once, on_answer });
        Some(Arc::new(move |action| Box::pin(asking.clone().ask(action))))
    }

    async fn ask(self: Arc<Self>, action: String) -> Result<()> {
        if lock(&self.approved).iter().any(|approved| self.asks_once || *approved == action) {
            return Ok(());
        }
        if lock(&self.standing.0).contains(&self.tool) {
            (self.on_answer)("session");
            return Ok(());
        }
        let (tool, lifts_guard) = self.tool.clone();
        let question = Question { tool, lifts_guard, action: fit_to_show(&self.keys.hide(action.clone())) };
        let answer = match &self.approver {
            Some(approver) => approver(question).await,
            None => None,
        };
        (self.on_answer)(match &answer {
            Some(Approval::Once) => "once",
            Some(Approval::Session) => "session",
            Some(Approval::No(_)) => "no",
            None => "nobody",
        });
        let refusal = match answer {
            Some(Approval::Once) => {
                lock(&self.approved).insert(action);
                return Ok(());
            }
            Some(Approval::Session) => {
                lock(&self.standing.0).insert(self.tool.clone());
                return Ok(());
            }
            Some(Approval::No(reason)) if reason.trim().is_empty() => {
                "the user declined this call. Do not repeat it; ask them what they want instead".to_owned()
            }
            Some(Approval::No(reason)) => format!("the user declined this call: {}", reason.trim()),
            None => {
                "this call needs a person's approval (the `ask` setting), and there is nobody to ask: no terminal, \
                     no approver and no MCP client with elicitation. Tell the user"
                    .to_owned()
            }
        };
        Err(ErrorCode::Refused.with(refusal))
    }
}

fn fit_to_show(action: &str) -> String {
    let head = &action[..action.floor_char_boundary(MAX_SHOWN_BYTES)];
    let shown = crate::text::visible(head);
    match action.len() - head.len() {
        0 => shown,
        rest => format!("{shown}\n[{} more is not shown, and would be done too]", human_size(rest as u64)),
    }
}

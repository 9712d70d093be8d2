//! The `forks` tool, with which a model reviews the work of its tasks, and the same operations for a program.
//!
//! A model reaches only the forks that its own tasks made in this session, so it cannot drop a person's work.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Deserialize;
use serde_json::{Value, json};
use toolcrib_core::dispatch::{Dispatcher, Runtime, Unlisted};
use toolcrib_core::text::shorten;
use toolcrib_core::{Access, ErrorCode, Handle, Output, Result, Scope, Tool, arguments};
use toolcrib_host::forks::{self as host, Report};

const NAME: &str = "forks";

/// What `forks` does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ForkAction {
    /// Shows the work.
    #[default]
    Diff,
    /// Merges it into the parent.
    Merge,
    /// Brings the parent's work into the fork.
    Update,
    /// Removes the fork.
    Drop,
}

arguments! {
    /// Show, merge or drop the work in a task's fork.
    pub struct Forks for "forks" {
        required {
            /// update brings your work into it, with conflict markers
            action: ForkAction,
            name: String,
        }
        optional {
            /// Drop unmerged work
            force: Option<bool>,
        }
    }
}

/// The forks that this session's tasks have made.
#[derive(Default)]
pub(crate) struct Made(Mutex<BTreeSet<String>>);

impl Made {
    pub fn names(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The workspace's forks.
pub(crate) struct ForkHandle {
    dispatcher: Dispatcher,
    runtime: Runtime,
    pub made: Arc<Made>,
}

impl Handle for ForkHandle {
    const ACCESS: Access = Access::READ.and(Access::CHANGE);

    fn grant(scope: &Scope) -> Self {
        let runtime = Runtime { config: scope.config.clone(), ports: scope.ports.clone() };
        Self { dispatcher: scope.dispatcher.clone(), runtime, made: scope.session.state() }
    }
}

impl ForkHandle {
    pub fn open(&self) -> Result<host::Forks> {
        host::Forks::new(self.dispatcher.settings(), self.runtime.clone(), self.dispatcher.session())
    }

    async fn carry_out(&self, action: ForkAction, name: &str, force: bool) -> Result<Report> {
        let forks = self.open()?;
        // A merge that is given up halfway would let go of the fork's lock while its change is still being made.
        let _hold = self.runtime.ports.call().hold()?;
        match action {
            ForkAction::Diff => forks.diff(name).await,
            ForkAction::Merge => forks.merge(name).await,
            ForkAction::Update => forks.update(name).await,
            ForkAction::Drop => forks.remove(name, force).await.inspect(|_| _ = self.made.names().remove(name)),
        }
    }
}

pub(crate) fn tool() -> Tool {
    Tool::typed(run)
        .group(crate::GROUP)
        .available_given(crate::provider::check)
        .example(json!({"action": "merge", "name": "fix-login"}))
        .into()
}

async fn run(args: Forks, forks: ForkHandle) -> Result<String> {
    let made: Vec<String> = forks.made.names().iter().cloned().collect();
    if !made.contains(&args.name) {
        let known = if made.is_empty() {
            "Give `task` a `fork` first".to_owned()
        } else {
            format!("They made {}", made.join(", "))
        };
        let name = shorten(&args.name, 64);
        return Err(ErrorCode::NotFound.with(format!("your tasks have made no fork `{name}`. {known}")));
    }
    let report = forks.carry_out(args.action, &args.name, args.force.unwrap_or(false)).await?;
    Ok(if report.text.is_empty() { format!("{} has no changes to merge.", args.name) } else { report.text })
}

/// What a program asks about a fork.
#[derive(Deserialize, schemars::JsonSchema)]
struct Request {
    /// One of [`ForkAction`], `new`, or `check_drop`, which fails as `drop` would.
    action: String,
    /// Without one, `new` makes one up.
    name: Option<String>,
    force: Option<bool>,
    /// For `new`, the image of the pod to run it in.
    pod: Option<String>,
}

async fn run_for_program(Request { action, name, force, pod }: Request, forks: ForkHandle) -> Result<Output> {
    let name = name.unwrap_or_else(|| format!("fork-{:08x}", fastrand::u32(..)));
    let report = match action.as_str() {
        "new" => forks.open()?.create(&name, pod.as_deref()).await?,
        "check_drop" => forks.open()?.check_droppable(&name).await.map(|()| Report::default())?,
        _ => {
            let unknown = |_| ErrorCode::BadArguments.with(format!("a fork has no `{}`", shorten(&action, 40)));
            let known = ForkAction::deserialize(json!(action)).map_err(unknown)?;
            forks.carry_out(known, &name, force.unwrap_or(false)).await?
        }
    };
    Ok(Output::new(report.text.clone()).with_data(move || report))
}

/// Runs an operation on any fork for the host program. It passes the gate, the hooks and the audit log as a `forks` call.
pub async fn call_for_program(
    dispatcher: &Dispatcher,
    arguments: Value,
    stop: impl Future<Output = ()>,
) -> Result<Output> {
    let find = |_: &str| Some(Tool::from_fn(NAME, run_for_program).group(crate::GROUP).keep_empty_strings().into());
    dispatcher.with_unlisted(Unlisted::for_host(find)).call_until(NAME, arguments, stop).await
}

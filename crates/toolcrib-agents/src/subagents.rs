//! The handle that defines subagents and starts them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Semaphore;
use toolcrib_core::call::Caller;
use toolcrib_core::config::SubagentSettings;
use toolcrib_core::dispatch::{Dispatcher, Runtime};
use toolcrib_core::text::{counted, did_you_mean, first_few, shorten};
use toolcrib_core::{Access, Call, ErrorCode, Handle, Output, Result, Scope};

use crate::agent::{Agent, DISCOVERY_PATIENCE};
use crate::forks::ForkHandle;
use crate::{GROUP, provider};

pub(crate) const GENERAL: &str = "general";
const GENERAL_PROMPT: &str = "You carry out one task for another agent, using the tools.";
const CLOSING: &str = "Nobody can answer questions, and only your last message is passed on: make it complete.";

const MAX_DEFINED: usize = 100;
const MAX_RUNNING: usize = 8;

/// What the gate guards. Each of a subagent's own calls meets the gate, so starting one needs none of it.
pub(crate) const GATED: Access = Access::CHANGE.and(Access::EXECUTE).and(Access::SEND);

/// The subagents that the model has defined in this session.
#[derive(Default)]
struct Defined(Mutex<BTreeMap<String, SubagentSettings>>);

/// A permit for each subagent that may work at once. None can start another, so none waits while it holds one.
struct Places(Semaphore);

impl Default for Places {
    fn default() -> Self {
        Self(Semaphore::new(MAX_RUNNING))
    }
}

/// Defines subagents, and with `STARTS` runs them.
pub(crate) struct Subagents<const STARTS: bool = false> {
    parent: Dispatcher,
    runtime: Runtime,
    defined: Arc<Defined>,
    places: Arc<Places>,
    forks: ForkHandle,
}

impl<const STARTS: bool> Handle for Subagents<STARTS> {
    // A subagent can do whatever its parent can, and the annotations must say so.
    const ACCESS: Access = if STARTS { GATED.and(Access::READ).and(Access::FETCH) } else { Access::NONE };

    fn grant(scope: &Scope) -> Self {
        let runtime = Runtime { config: scope.config.clone(), ports: Arc::new(scope.ports.serving(&Call::default())) };
        Self {
            parent: scope.dispatcher.clone(),
            runtime,
            defined: scope.session.state(),
            places: scope.session.state(),
            forks: ForkHandle::grant(scope),
        }
    }
}

impl<const STARTS: bool> Subagents<STARTS> {
    fn tools(&self, wanted: Option<&[String]>) -> Dispatcher {
        self.parent.narrowed(wanted, |tool| tool.group() != GROUP)
    }

    /// The names in `wanted` that stand for no tool which the parent can hand down.
    fn lacking<'a>(&self, wanted: Option<&'a [String]>) -> impl Iterator<Item = &'a String> {
        wanted.into_iter().flatten().filter(|name| self.tools(Some(std::slice::from_ref(name))).offered().is_empty())
    }
}

impl Subagents {
    /// Defines a subagent, and returns how many tools it has.
    pub async fn define(&self, name: &str, subagent: SubagentSettings) -> Result<usize> {
        self.parent.discover(DISCOVERY_PATIENCE).await;
        if let Some(lacking) = self.lacking(subagent.tools.as_deref()).next() {
            let offered = self.tools(None).offered();
            let hint = did_you_mean(lacking, offered.iter().flat_map(|tool| [&*tool.name, &*tool.group]));
            return Err(ErrorCode::BadArguments.with(format!(
                "a subagent cannot have `{}`: it gets only tools that you have, and none of the {GROUP} group.{hint}",
                shorten(lacking, 64)
            )));
        }
        let count = self.tools(subagent.tools.as_deref()).offered().len();
        let mut defined = self.defined.0.lock().unwrap_or_else(PoisonError::into_inner);
        if name == GENERAL || self.runtime.config.subagents.contains_key(name) || defined.contains_key(name) {
            let message = format!("there is already a subagent `{name}`; use it, or choose another name");
            return Err(ErrorCode::AlreadyExists.with(message));
        }
        if defined.len() >= MAX_DEFINED {
            let message = format!("a session defines at most {MAX_DEFINED} subagents; put the role in `task`'s prompt");
            return Err(ErrorCode::TooLarge.with(message));
        }
        defined.insert(name.to_owned(), subagent);
        Ok(count)
    }
}

impl Subagents<true> {
    /// Runs the subagent `name` on `prompt`. Its events carry `label`. With `fork`, it works in the fork of that name.
    pub async fn start(&self, name: &str, label: &str, prompt: String, fork: Option<&str>) -> Result<Output> {
        let model = provider::choose(&self.runtime).await?;
        self.parent.discover(DISCOVERY_PATIENCE).await;
        let SubagentSettings { prompt: role, tools: wanted, .. } = self.find(name)?;
        let role = if role.trim().is_empty() { GENERAL_PROMPT } else { role.trim() };
        let caller = Caller { name: Some(format!("subagent {name}")), ..self.parent.caller().clone() };
        let _place = self.places.0.acquire().await;
        let mut tools = self.tools(wanted.as_deref());
        if let Some(fork) = fork {
            tools = self.in_fork(fork, &tools).await?;
        }
        let agent = Agent {
            model,
            tools: tools.called_by(caller),
            instructions: &format!("{role}\n\n{CLOSING}"),
            task: Some(label),
            max_steps: self.runtime.config.max_steps,
        };
        let answer = agent.work(prompt).await;

        let mut work = None;
        if let Some(fork) = fork {
            tools.close().await;
            let paths = self.forks.open()?.describe(fork).await?.paths;
            let changed = format!("{}: {}", counted(paths.len(), "changed file"), first_few(&paths, 8, paths.len()));
            work = Some(format!("the fork `{fork}` has {}", if paths.is_empty() { "no changes" } else { &changed }));
        }
        let answer = answer.map_err(|error| work.iter().fold(error, |error, work| error.context(work)))?;
        let text = if answer.text.is_empty() { "The subagent ended without saying anything." } else { &answer.text };
        let lacking = self.lacking(wanted.as_deref()).map(|name| format!("it worked without `{name}`, not on offer"));
        Ok(Output::new(text).notes(lacking).notes(work).note(answer.cost()))
    }

    /// The same tools in a fork. It is made unless an earlier task of this session made it.
    async fn in_fork(&self, name: &str, tools: &Dispatcher) -> Result<Dispatcher> {
        let forks = self.forks.open()?;
        let is_made = self.forks.made.names().contains(name) && forks.names().iter().any(|known| known == name);
        if !is_made {
            forks.create(name, None).await?;
            self.forks.made.names().insert(name.to_owned());
        }

        let offered = tools.offered();
        let in_fork = tools.with_settings(&forks.settings_for(name))?;
        in_fork.discover(DISCOVERY_PATIENCE).await;
        Ok(in_fork.narrowed(None, |tool| offered.iter().any(|allowed| allowed.name == tool.name())))
    }

    fn find(&self, name: &str) -> Result<SubagentSettings> {
        let defined = self.defined.0.lock().unwrap_or_else(PoisonError::into_inner);
        let configured = &self.runtime.config.subagents;
        let found = configured.get(name).or(defined.get(name)).cloned();
        found.or_else(|| (name == GENERAL).then(SubagentSettings::default)).ok_or_else(|| {
            let others = configured.keys().chain(defined.keys()).map(String::as_str).filter(|name| *name != GENERAL);
            let names: Vec<&str> = [GENERAL].into_iter().chain(others).collect();
            let name = shorten(name, 64);
            ErrorCode::NotFound.with(format!("there is no subagent `{name}`. The subagents are: {}", names.join(", ")))
        })
    }
}

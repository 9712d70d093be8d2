//! One call's way from the gate to its result: check, stage, approve, commit, record, render.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde_json::Value;
use tracing::Instrument;

use super::recorder::Recorder;
use super::registry::{Entry, Runtime};
use super::running::Place;
use super::schedule::Claim;
use super::{Dispatcher, PendingCall, budget, selection};
use crate::call::{Asking, Event};
use crate::files::Stage;
use crate::ports::panic_error;
use crate::tool::{Checked, Reach};
use crate::{Access, Call, ErrorCode, Output, Result, Scope};

/// How often a change is made afresh because another process changed its file first.
const MAX_ATTEMPTS: u32 = 200;

/// A call whose arguments have been checked.
pub(super) struct Prepared {
    dispatcher: Dispatcher,
    runtime: Runtime,
    admitted: Result<(Entry, Checked)>,
    call: Call,
    recorder: Arc<Recorder>,
    place: Place,
}

impl Prepared {
    pub fn new(dispatcher: &Dispatcher, entry: Result<Entry>, name: &str, arguments: Value) -> Self {
        let runtime =
            entry.as_ref().map_or_else(|_| dispatcher.registry().runtime.clone(), |entry| entry.runtime.clone());
        let id = Call::next_id();
        let recorder = Arc::new(Recorder::start(dispatcher, &runtime, id, name, &arguments));
        let (announcer, listener) = (recorder.clone(), dispatcher.caller.listener.clone());
        let listener = move |event: &Event| {
            if matches!(event, Event::Started) {
                announcer.announce();
            }
            listener.iter().for_each(|listener| listener(event));
        };
        let call =
            Call::numbered(id, Some(name.to_owned()), Arc::new(listener)).made_by(dispatcher.caller.name.clone());
        let admitted = entry.and_then(|entry| {
            let admit = AssertUnwindSafe(|| admit(&entry, arguments));
            let checked = std::panic::catch_unwind(admit).unwrap_or_else(|payload| Err(panic_error(&*payload)))?;
            Ok((entry, checked))
        });
        let place = dispatcher.shared.running.enter(&call, &recorder);
        Self { dispatcher: dispatcher.clone(), runtime, admitted, call, recorder, place }
    }

    /// What the call conflicts on within a batch.
    pub async fn claim(&self) -> Claim {
        match &self.admitted {
            Ok((_, checked)) => Claim::resolve(&checked.needs, &self.runtime.ports).await,
            Err(_) => Claim::NOTHING,
        }
    }

    pub fn cancel(&self) {
        self.call.cancel();
    }

    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<Output> {
        let Self { dispatcher, runtime, admitted, call, recorder, place } = self;
        let span = tracing::info_span!("call", id = call.id(), tool = call.tool());
        let (own, within) = (call.clone(), dispatcher.clone());
        // The record is part of the work, which may outlive whoever waits for it.
        let work = async move {
            let _place = place;
            let result = match admitted {
                Ok((entry, checked)) => {
                    let work = AssertUnwindSafe(execute(&within, &entry, &checked, &own, &recorder)).catch_unwind();
                    work.await.unwrap_or_else(|payload| Err(panic_error(&*payload)))
                }
                Err(error) => Err(error),
            };
            let outcome = result.as_ref().map_or_else(|error| error.code().as_str(), |_| "ok");
            let change = own.done().change.clone();
            tracing::info!(outcome, change);
            recorder.finish(outcome, change);
            result
        };
        let result = call.drive(work.instrument(span), stop).await;
        let done = call.done().clone();
        budget::render(result, done, runtime, &dispatcher).await
    }
}

fn admit(entry: &Entry, arguments: Value) -> Result<Checked> {
    entry.check_enabled()?;
    // No better arguments would open the gate, so say that first.
    entry.check_gate(entry.tool.is_exec())?;
    let checked = entry.tool.check(arguments)?;
    entry.check_gate(checked.needs.access.is_gated())?;
    if !checked.wants_unsafe {
        entry.check_available().or_else(|error| if entry.tool.0.about.always_answers { Ok(()) } else { Err(error) })?;
    } else if !entry.runtime.config.allow_unsafe {
        return Err(
            ErrorCode::Refused.with("`unsafe` needs the operator's --allow-unsafe, which is off; call without it")
        );
    }
    Ok(checked)
}

/// The arguments on one line, shortest first, so that a long text does not push a path out of a person's sight.
fn shown_arguments(arguments: &Value) -> String {
    let members = arguments.as_object().into_iter().flatten();
    let mut shown: Vec<String> = members.map(|(name, value)| format!("{}: {value}", Value::from(&name[..]))).collect();
    shown.sort_by_key(String::len);
    format!("{{{}}}", shown.join(", "))
}

async fn execute(
    dispatcher: &Dispatcher,
    entry: &Entry,
    checked: &Checked,
    call: &Call,
    recorder: &Arc<Recorder>,
) -> Result<Output> {
    let (config, ports) = (&entry.runtime.config, Arc::new(entry.runtime.ports.serving(call)));
    let (about, access) = (&entry.tool.0.about, checked.needs.access);
    call.check()?;
    for hook in &dispatcher.shared.observers.hooks {
        let pending = PendingCall {
            tool: entry.tool.name().to_owned(),
            arguments: checked.arguments.clone(),
            exec: access.is_gated(),
            lifts_guard: checked.wants_unsafe,
        };
        hook(pending)
            .await
            .map_err(|reason| ErrorCode::Refused.with(format!("the host refused this call: {reason}")))?;
    }
    let approver = dispatcher.shared.observers.approver.clone().or(dispatcher.caller.approver.clone());
    if let Some(approver) = approver.clone().filter(|_| config.ask.iter().any(|name| name == "hosts")) {
        call.ask_about_hosts_with(approver);
    }
    if selection::asks(&config.ask, &entry.tool, access.is_gated(), checked.wants_unsafe) {
        let (tool, recorder) = ((entry.tool.name(), checked.wants_unsafe), recorder.clone());
        let on_answer = move |answer| recorder.set_approval(answer);
        let consent =
            Asking::consent(tool, !access.is_gated(), &dispatcher.session, approver, config.keys(), on_answer);
        consent.into_iter().for_each(|consent| call.require(consent));
    }
    // Handles that can show the diff or the command ask when they have it. A built-in read is asked about once it has
    // passed its guards, before the model sees it. Of any other call, only the arguments can be shown.
    let handles_ask =
        access.without(Access::READ) != Access::NONE && about.unasked.without(Access::READ) == Access::NONE;
    let asks_after = about.is_builtin && access == Access::READ;
    let arguments = || shown_arguments(&checked.arguments);
    if !handles_ask && !asks_after {
        call.approve(arguments).await?;
    }
    if checked.wants_unsafe || [access, about.unasked].iter().all(|part| part.intersects(Access::EXECUTE)) {
        recorder.announce();
    }
    dispatcher.shared.running.settled().await;
    // Only a call that touches nothing but files is quick, and can safely run twice. One that waits for a person must
    // not keep others waiting.
    let only_files = access.is_only_files();
    let _turn = match checked.needs.reach {
        Reach::Paths(_) if only_files && !call.needs_approval() => {
            dispatcher.shared.scheduler.enter(&checked.needs, &ports).await
        }
        _ => None,
    };
    let mut attempt = 1;
    loop {
        let scope = Scope {
            config: config.clone(),
            ports: ports.clone(),
            session: dispatcher.session.clone(),
            dispatcher: dispatcher.clone(),
            access,
            lift_guard: checked.wants_unsafe,
            stage: Arc::new(Stage::default()),
        };
        let output = (entry.tool.0.run)(&checked.arguments, &scope).await?;
        if asks_after {
            call.approve(arguments).await?;
        }
        match scope.stage.commit(entry.tool.name(), &scope).await {
            Ok(()) if about.is_builtin && output.data.is_none() => {
                let text = output.text.clone();
                return Ok(output.with_data(|| crate::Text { text }));
            }
            Ok(()) => return Ok(output),
            Err(error) if error.code() == ErrorCode::Conflict && only_files && attempt < MAX_ATTEMPTS => {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..=u64::from(attempt.min(20))))).await;
                attempt += 1;
            }
            Err(error) => return Err(error),
        }
    }
}

//! The loop: ask the model, run its calls as one batch, and hand back the results.

use std::fmt::Write;
use std::sync::Arc;

use toolcrib_core::call::Caller;
use toolcrib_core::dispatch::{Dispatcher, Runtime, ToolCall};
use toolcrib_core::text::{counted, shorten};
use toolcrib_core::{Error, ErrorCode, Output, Result};

use crate::model::{Call, Conversation, Model, Reply, Step, Usage};
use crate::provider;

const INSTRUCTIONS: &str = "Do what the user asks, using the tools. Nobody can answer questions until you finish.";

/// How long a loop waits for mounted servers before it starts without them.
pub(crate) const DISCOVERY_PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

/// Each result stays in the history, so a model that repeats itself would fill its context in one turn.
const MAX_CALLS_IN_TURN: usize = 128;

/// How a loop ended.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Answer {
    /// The model's last text that was neither empty nor commentary. Empty if it never said anything.
    pub text: String,
    /// The number of model turns.
    pub steps: usize,
    /// The tokens of those turns. A subagent's are in the result of its `task`.
    pub usage: Usage,
    /// The last turn ran out of output tokens.
    pub cut_short: bool,
}

impl Answer {
    /// What it took, such as `2 steps, 900 tokens in, 40 out`.
    pub fn cost(&self) -> String {
        let Usage { input_tokens, output_tokens } = self.usage;
        let cut = if self.cut_short { "; the model ran out of output tokens" } else { "" };
        format!("{}, {input_tokens} tokens in, {output_tokens} out{cut}", counted(self.steps, "step"))
    }
}

/// Something that has just happened in a loop.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Event<'a> {
    /// The description or the subagent of the `task` that it happened in. `None` is the outer loop.
    pub task: Option<&'a str>,
    /// What happened.
    pub kind: EventKind<'a>,
}

/// The kinds of [`Event`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum EventKind<'a> {
    /// The model said this beside its calls.
    Said(&'a str),
    /// This call is about to run.
    Called(&'a Call),
    /// This call's turn has ended.
    Returned(&'a Call, &'a Result<Output>),
}

struct Watcher(Box<dyn Fn(Event<'_>) + Send + Sync>);

/// Runs one loop with all of the dispatcher's tools, and tells `watcher` what it and its subagents do.
pub async fn run(
    dispatcher: &Dispatcher,
    prompt: String,
    watcher: impl Fn(Event<'_>) + Send + Sync + 'static,
) -> Result<Answer> {
    let model = provider::choose(&dispatcher.runtime()).await?;
    dispatcher.discover(DISCOVERY_PATIENCE).await;
    let caller = Caller { watcher: Some(Arc::new(Watcher(Box::new(watcher)))), ..dispatcher.caller().clone() };
    let tools = dispatcher.narrowed(None, |_| true).called_by(caller);
    let Runtime { config, .. } = tools.runtime();
    let agent = Agent { model, tools, instructions: INSTRUCTIONS, task: None, max_steps: config.max_steps };
    agent.work(prompt).await
}

pub(crate) struct Agent<'a> {
    pub model: Arc<dyn Model>,
    pub tools: Dispatcher,
    pub instructions: &'a str,
    pub task: Option<&'a str>,
    pub max_steps: u32,
}

impl Agent<'_> {
    pub async fn work(&self, prompt: String) -> Result<Answer> {
        if prompt.trim().is_empty() {
            return Err(ErrorCode::BadArguments.with("the prompt is empty; say what is to be done"));
        }
        let system = format!("{}\n\n{}", self.instructions, self.tools.prompt());
        let mut conversation = Conversation { system, prompt, tools: self.tools.offered(), steps: Vec::new() };
        let mut answer = Answer::default();
        for _ in 0..self.max_steps {
            let reply = self.model.reply(&conversation).await;
            let reply = reply.map_err(|error| with_work_so_far(error, &answer, &conversation.steps))?;
            answer.steps += 1;
            answer.usage.input_tokens += reply.usage.input_tokens;
            answer.usage.output_tokens += reply.usage.output_tokens;
            answer.cut_short = reply.cut_short;
            if !reply.text.trim().is_empty() && !reply.commentary {
                answer.text.clone_from(&reply.text);
            }
            if reply.calls.is_empty() && reply.cut_short && reply.text.trim().is_empty() {
                let problem = "the model ran out of output tokens before it said anything; ask for a smaller task";
                return Err(with_work_so_far(ErrorCode::ModelFailed.with(problem), &answer, &conversation.steps));
            }
            if reply.calls.is_empty() && !reply.garbled && !reply.commentary {
                return Ok(answer);
            }
            let results = self.carry_out(&reply).await;
            conversation.steps.push(Step { reply, results });
        }
        let limit = ErrorCode::StepLimit.with(format!(
            "not finished after max_steps ({}). Ask for the rest as a smaller task, or have the operator raise it",
            self.max_steps
        ));
        Err(with_work_so_far(limit, &answer, &conversation.steps))
    }

    async fn carry_out(&self, reply: &Reply) -> Vec<Result<Output>> {
        if !reply.text.trim().is_empty() {
            self.report(EventKind::Said(&reply.text));
        }
        reply.calls.iter().for_each(|call| self.report(EventKind::Called(call)));
        let whole = &reply.calls[..reply.calls.len().saturating_sub(reply.cut_short.into())];
        let batch = whole
            .iter()
            .take(MAX_CALLS_IN_TURN)
            .map(|call| ToolCall::new(&call.name, call.arguments.clone()))
            .collect();
        let mut results = self.tools.call_batch(batch).await;
        results.resize_with(whole.len(), || {
            let message = format!("a turn runs at most {MAX_CALLS_IN_TURN} calls, and not this one; send it again");
            Err(ErrorCode::TooLarge.with(message))
        });
        results.resize_with(reply.calls.len(), || Err(toolcrib_core::tool::cut_short_error()));
        reply.calls.iter().zip(&results).for_each(|(call, result)| self.report(EventKind::Returned(call, result)));
        results.into_iter().map(|result| result.map(Output::without_data)).collect()
    }

    fn report(&self, kind: EventKind<'_>) {
        // Nobody watches a task that a client called.
        if let Some(Watcher(watcher)) = self.tools.caller().watcher.as_ref().and_then(|any| any.downcast_ref()) {
            watcher(Event { task: self.task, kind });
        }
    }
}

/// The calls that were made stay made, so whoever takes over must hear of them.
fn with_work_so_far(error: Error, answer: &Answer, steps: &[Step]) -> Error {
    if steps.is_empty() {
        return error;
    }
    let mut message = format!("{}\nThe work so far ({}):", error.message(), answer.cost());
    for (call, result) in steps.iter().flat_map(Step::calls) {
        let outcome = result.as_ref().map_or_else(|error| error.code().as_str(), |_| "ok");
        let arguments = call.arguments.to_string();
        let _ = write!(message, "\n- {} {}: {outcome}", shorten(&call.name, 64), shorten(&arguments, 120));
    }
    if let Some(step) = steps.iter().rfind(|step| !step.reply.text.trim().is_empty()) {
        let _ = write!(message, "\nIts last words:\n{}", step.reply.text);
    }
    error.code().with(message)
}

//! What the loop asks of a model, in no provider's terms.

use async_trait::async_trait;
use serde_json::Value;
use toolcrib_core::tool::Definition;
use toolcrib_core::{Output, Result, record};

/// A language model that can call tools.
#[async_trait]
pub trait Model: Send + Sync {
    /// The model's next turn. An error ends the loop, so retry here whatever is worth retrying.
    async fn reply(&self, conversation: &Conversation) -> Result<Reply>;
}

/// All that a model has been told and has said.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Conversation {
    /// The system prompt.
    pub system: String,
    /// The user's one message.
    pub prompt: String,
    /// The tools that the model may call.
    pub tools: Vec<Definition>,
    /// The steps so far, oldest first.
    pub steps: Vec<Step>,
}

/// One step: a reply, and what came of its calls.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// What the model said.
    pub reply: Reply,
    /// One result for each of the reply's calls, in their order.
    pub results: Vec<Result<Output>>,
}

impl Step {
    /// Each call with its result.
    pub fn calls(&self) -> impl Iterator<Item = (&Call, &Result<Output>)> {
        self.reply.calls.iter().zip(&self.results)
    }
}

record! {
    /// A model's turn. One without calls ends the loop, unless it is garbled or commentary.
    pub struct Reply {
        /// What it said, which may be nothing.
        pub text: String,
        /// The tools that it calls.
        pub calls: Vec<Call>,
        /// What the turn cost.
        pub usage: Usage,
        /// The model ran out of output tokens. Its last call may be incomplete, and is not run.
        pub cut_short: bool,
        /// The turn could not be read, not even the name of a tool. The loop goes on, so that the model can try again.
        pub garbled: bool,
        /// The text is a remark on the way, such as "Let me check", and no answer. The loop goes on.
        pub commentary: bool,
        /// Whatever the [`Model`] wants back with this turn, such as signed reasoning. The loop does not read it.
        pub native: Value,
    }

    /// A tool call in a reply.
    pub struct Call {
        /// The provider's id for it.
        pub id: String,
        /// The tool's name.
        pub name: String,
        /// A JSON object, or its text, which may be malformed.
        pub arguments: Value,
    }

    /// Tokens, as the provider counted them.
    pub struct Usage {
        /// Those that the model read.
        pub input_tokens: u64,
        /// Those that it wrote.
        pub output_tokens: u64,
    }
}

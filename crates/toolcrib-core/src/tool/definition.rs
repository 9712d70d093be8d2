use serde::Serialize;
use serde_json::{Map, Value, json};

use super::schema::Described;
use super::{Access, Tool, native};

/// The shape in which a provider wants tool definitions and results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// An entry of MCP's `tools/list`.
    Mcp,
    /// An entry of `tools` in OpenAI's Chat Completions.
    OpenAi,
    /// The same in strict mode. A tool that takes any JSON value somewhere cannot be strict, and is marked so.
    OpenAiStrict,
    /// An entry of `tools` in OpenAI's Responses.
    OpenAiResponses,
    /// The same in strict mode.
    OpenAiResponsesStrict,
    /// An entry of `tools` in Anthropic's Messages.
    Anthropic,
    /// An entry of `functionDeclarations` in Gemini.
    Gemini,
    /// As [`Dialect::Anthropic`], with Anthropic's own text editor and bash tools in place of `edit_file` and `shell`.
    AnthropicNative,
    /// As [`Dialect::OpenAiResponses`], with OpenAI's own tools in place of `apply_patch` and `shell`.
    OpenAiResponsesNative,
}

/// A tool as a model, a client or a manual sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Definition {
    /// The name that callers use.
    pub name: String,
    /// The name as a person reads it.
    pub title: String,
    /// The group that the `tools` and `disabled_tools` settings know it by.
    pub group: String,
    /// What it does, written for a model.
    pub description: String,
    /// The JSON Schema of the arguments.
    pub schema: Value,
    /// Hints for a client that asks before it calls.
    pub annotations: Annotations,
    /// Whether every call needs `enable_exec_tools`.
    pub exec: bool,
    /// The arguments of a typical call.
    pub example: Option<Value>,
    /// Why the settings keep the tool from being offered, if they do.
    pub hidden: Option<crate::Error>,
    data_schema: Option<fn() -> Value>,
    is_everyday: bool,
}

/// MCP's four hints, which follow from the handles that the tool takes.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Annotations {
    /// It changes nothing.
    #[serde(rename = "readOnlyHint")]
    pub read_only: bool,
    /// It may overwrite or remove something.
    #[serde(rename = "destructiveHint")]
    pub destructive: bool,
    /// A repeated call has no further effect.
    #[serde(rename = "idempotentHint")]
    pub idempotent: bool,
    /// It runs programs or uses the network.
    #[serde(rename = "openWorldHint")]
    pub open_world: bool,
}

impl Definition {
    /// The JSON Schema of [`Output::data`](crate::Output::data), for a built-in tool.
    pub fn data_schema(&self) -> Option<Value> {
        self.data_schema.map(|schema| schema())
    }

    pub(crate) fn of(tool: &Tool, allow_unsafe: bool, is_everyday: bool, hidden: Option<crate::Error>) -> Self {
        let about = &tool.0.about;
        let Described { description, mut schema } = about.signature.to_described();
        super::schema::without_zero_minimums(&mut schema);
        if let Some(effect) = about.liftable_guard.filter(|_| allow_unsafe) {
            schema["properties"]["unsafe"] = json!({"type": "boolean", "description": effect});
        }
        let read_only = !about.access.is_gated() && !about.access.intersects(Access::CONTROL);
        let mut title = about.name.replace("__", ": ").replace('_', " ");
        if let Some(initial) = title.get_mut(..1) {
            initial.make_ascii_uppercase();
        }
        Self {
            name: about.name.clone(),
            title,
            group: about.group.clone(),
            description,
            schema,
            annotations: Annotations {
                read_only,
                destructive: !read_only && !about.additive,
                idempotent: read_only,
                open_world: about.access.intersects(Access::EXECUTE.and(Access::FETCH).and(Access::SEND)),
            },
            exec: tool.is_exec(),
            example: about.example.clone(),
            hidden,
            data_schema: about.data_schema,
            is_everyday,
        }
    }

    /// MCP's `_meta` for the tool. It asks a client that has a tool search to load the everyday tools without one.
    pub fn mcp_meta(&self) -> Option<Map<String, Value>> {
        self.is_everyday.then(|| Map::from_iter([("anthropic/alwaysLoad".to_owned(), true.into())]))
    }

    /// The definition as `dialect` spells it.
    pub fn to_json(&self, dialect: Dialect) -> Value {
        let Self { name, description, schema, .. } = self;
        if let Some(declaration) = native::declaration(dialect, name) {
            return declaration;
        }
        let name = if dialect == Dialect::AnthropicNative && name == "bash" { native::RENAMED_BASH } else { name };
        match dialect {
            Dialect::Mcp => {
                let mut tool = json!({
                    "name": name,
                    "title": self.title,
                    "description": description,
                    "inputSchema": schema,
                    "annotations": self.annotations,
                });
                if let Some(meta) = self.mcp_meta() {
                    tool["_meta"] = meta.into();
                }
                tool
            }
            Dialect::OpenAi => {
                json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}})
            }
            Dialect::OpenAiStrict => json!({"type": "function", "function": self.function(true)}),
            Dialect::OpenAiResponses | Dialect::OpenAiResponsesStrict | Dialect::OpenAiResponsesNative => {
                let mut function = self.function(dialect == Dialect::OpenAiResponsesStrict);
                function["type"] = "function".into();
                function
            }
            Dialect::Anthropic | Dialect::AnthropicNative => {
                json!({"name": name, "description": description, "input_schema": schema})
            }
            Dialect::Gemini => json!({"name": name, "description": description, "parametersJsonSchema": schema}),
        }
    }

    /// It always states `strict`, since Responses would otherwise make every optional argument required.
    fn function(&self, wants_strict: bool) -> Value {
        let strict = wants_strict.then(|| super::strict::strict(&self.schema)).flatten();
        let parameters = strict.as_ref().unwrap_or(&self.schema);
        json!({"name": self.name, "description": self.description, "parameters": parameters, "strict": strict.is_some()})
    }
}

/// The `tools` of a request. With `defer`, the provider's tool search holds all but the everyday ones, if it has one.
pub fn tool_list(definitions: &[Definition], dialect: Dialect, defer: bool) -> Vec<Value> {
    let search = match dialect {
        _ if !defer || definitions.iter().all(|definition| definition.is_everyday) => None,
        Dialect::Anthropic | Dialect::AnthropicNative => {
            Some(json!({"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}))
        }
        Dialect::OpenAiResponses | Dialect::OpenAiResponsesStrict | Dialect::OpenAiResponsesNative => {
            Some(json!({"type": "tool_search"}))
        }
        Dialect::Mcp | Dialect::OpenAi | Dialect::OpenAiStrict | Dialect::Gemini => None,
    };
    let spelled = definitions.iter().map(|definition| {
        let mut tool = definition.to_json(dialect);
        if search.is_some() && !definition.is_everyday {
            tool["defer_loading"] = true.into();
        }
        tool
    });
    spelled.chain(search.clone()).collect()
}

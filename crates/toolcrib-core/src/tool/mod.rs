//! What a tool is: typed for its author, erased once for dispatch.

mod access;
mod builder;
mod coerce;
mod definition;
pub mod native;
pub mod schema;
mod signature;
mod strict;
mod turn;

use std::sync::Arc;

use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::{Map, Value};

pub use access::{Access, Handle, Scope};
pub use builder::ToolBuilder;
pub use definition::{Annotations, Definition, Dialect, tool_list};
pub use turn::{Turn, cut_short_error};

use crate::{Config, ErrorCode, Output, Ports, Result};
use signature::Signature;

/// The arguments of one particular tool, for typed calls.
pub trait Arguments: Serialize {
    /// The tool's name.
    const TOOL: &'static str;
}

/// Defines a built-in tool's arguments. Its doc comments are the descriptions that the model reads.
#[macro_export]
macro_rules! arguments {
    ($(#[$meta:meta])* pub struct $name:ident for $tool:literal {
        $(required { $($(#[$required_meta:meta])* $required:ident: $required_ty:ty,)* })?
        $(optional { $($(#[$optional_meta:meta])* $optional:ident: $optional_ty:ty,)* })?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[non_exhaustive]
        pub struct $name {
            $($($(#[$required_meta])* $required: $required_ty,)*)?
            $($($(#[$optional_meta])* #[serde(default)] $optional: $optional_ty,)*)?
        }

        impl $name {
            /// A call with the required arguments.
            #[allow(clippy::new_without_default, reason = "only some tools have no required argument")]
            pub fn new($($($required: impl $crate::IntoField<$required_ty>),*)?) -> Self {
                Self {
                    $($($required: $required.into_field(),)*)?
                    $($($optional: Default::default(),)*)?
                }
            }
        }

        $crate::setters!($name { $($($optional: $optional_ty,)*)? });

        impl $crate::Arguments for $name {
            const TOOL: &'static str = $tool;
        }
    };
}

/// A tool, ready for a toolbox. Make one with [`Tool::from_fn`].
#[derive(Clone)]
pub struct Tool(pub(crate) Arc<Spec>);

type Rewrite = Box<dyn Fn(&mut Map<String, Value>) -> Result<()> + Send + Sync>;
type Availability = Box<dyn Fn(&Config, &Ports) -> Result<()> + Send + Sync>;
type Inspect = Box<dyn Fn(&Value) -> Result<Needs> + Send + Sync>;
type Run = Box<dyn Fn(&Value, &Scope) -> BoxFuture<'static, Result<Output>> + Send + Sync>;

pub(crate) struct Spec {
    pub about: About,
    pub inspect: Inspect,
    pub run: Run,
}

/// The parts of a tool that do not depend on its argument type.
#[derive(Default)]
pub(crate) struct About {
    pub name: String,
    pub group: String,
    pub signature: Signature,
    pub access: Access,
    /// The part of `access` that is used without showing a person what is about to be done.
    pub unasked: Access,
    /// Its function has no effects but those of its handles.
    pub is_builtin: bool,
    pub data_schema: Option<fn() -> Value>,
    /// Some calls need less than `access`, so the tool is worth offering while the gate is closed.
    pub narrows: bool,
    pub additive: bool,
    pub keeps_empty_strings: bool,
    /// The guard that `unsafe: true` lifts.
    pub liftable_guard: Option<&'static str>,
    /// A boolean argument that is taken, although the schema leaves it out.
    pub unlisted_flag: Option<&'static str>,
    pub example: Option<Value>,
    pub guidance: Option<String>,
    pub rewrites: Vec<Rewrite>,
    pub availability: Option<Availability>,
    /// `availability` only hides it, and refuses no call.
    pub always_answers: bool,
}

/// What one call needs, given its arguments.
pub(crate) struct Needs {
    pub access: Access,
    pub reach: Reach,
}

/// What a call can conflict on.
#[derive(Clone, Debug)]
pub(crate) enum Reach {
    Nothing,
    Paths(Vec<String>),
    Workspace,
    /// The todo list and thoughts.
    Session,
}

/// Arguments that have been coerced and checked.
pub(crate) struct Checked {
    pub arguments: Value,
    pub needs: Needs,
    pub wants_unsafe: bool,
}

impl Tool {
    /// The name that callers use.
    pub fn name(&self) -> &str {
        &self.0.about.name
    }

    /// The group that the `tools` and `disabled_tools` settings know it by.
    pub fn group(&self) -> &str {
        &self.0.about.group
    }

    /// Whether every call of this tool needs `enable_exec_tools`.
    pub fn is_exec(&self) -> bool {
        self.0.about.access.is_gated() && !self.0.about.narrows
    }

    pub(crate) fn check(&self, arguments: Value) -> Result<Checked> {
        let about = &self.0.about;
        let mut given = coerce::object(arguments)?;
        for rewrite in &about.rewrites {
            rewrite(&mut given)?;
        }
        let mut wants_unsafe = false;
        if about.signature.schema()["properties"].get("unsafe").is_none() {
            wants_unsafe = given.shift_remove("unsafe").map_or(Ok(false), |value| coerce::flag("unsafe", value))?;
            if wants_unsafe && about.liftable_guard.is_none() {
                return Err(ErrorCode::BadArguments.with(format!("{} has no `unsafe` override; drop it", about.name)));
            }
        }
        let unlisted = about.unlisted_flag.and_then(|name| Some((name, given.shift_remove(name)?)));
        let mut arguments = coerce::arguments(given, about.signature.schema(), about.keeps_empty_strings)?;
        if let Some((name, value)) = unlisted
            && coerce::flag(name, value)?
        {
            arguments[name] = true.into();
        }
        let needs = (self.0.inspect)(&arguments)?;
        Ok(Checked { arguments, needs, wants_unsafe })
    }
}

impl std::fmt::Debug for Tool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Tool").field(&self.name()).finish()
    }
}

/// Whether raw arguments carry the model's key to the unsafe override.
pub(crate) fn asks_for_unsafe(arguments: &Value) -> bool {
    coerce::flag("unsafe", arguments["unsafe"].clone()).unwrap_or(false)
}

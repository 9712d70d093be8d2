use std::sync::Arc;

use futures::FutureExt;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{About, Access, Arguments, Handle, Needs, Reach, Run, Scope, Signature, Spec, Tool, schema};
use crate::{Config, ErrorCode, Output, Ports, Result};

/// A tool under construction, whose arguments are an `A`. A toolbox's builder takes it as it is.
pub struct ToolBuilder<A> {
    about: About,
    run: Run,
    paths: Option<fn(&A) -> Vec<String>>,
    narrow: Option<fn(&A) -> Access>,
    reach: Option<Reach>,
}

impl Tool {
    /// A tool from a typed function. `A` gives the schema and, by its doc comments, the descriptions. `H` is the
    /// handles that the function needs, which decide whether the tool is gated.
    pub fn from_fn<A, H, O, F, Fut>(name: impl Into<String>, run: F) -> ToolBuilder<A>
    where
        A: DeserializeOwned + JsonSchema,
        H: Handle,
        O: Into<Output>,
        F: Fn(A, H) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<O>> + Send + 'static,
    {
        let run: Run = Box::new(move |arguments: &Value, scope: &Scope| match parse::<A>(arguments) {
            Ok(arguments) => run(arguments, H::grant(scope)).map(|result| result.map(Into::into)).boxed(),
            Err(error) => std::future::ready(Err(error)).boxed(),
        });
        let about = About {
            name: name.into(),
            group: "custom".into(),
            signature: Signature::of::<A>(),
            access: H::ACCESS,
            unasked: H::UNASKED,
            ..About::default()
        };
        ToolBuilder { about, run, paths: None, narrow: None, reach: None }
    }

    /// A built-in tool: as [`Tool::from_fn`], named by its argument type. Its function must have no effects but those of
    /// its handles, because a call that only reads is put to a person after it has run.
    pub fn typed<A, H, O, F, Fut>(run: F) -> ToolBuilder<A>
    where
        A: Arguments + DeserializeOwned + JsonSchema,
        H: Handle,
        O: Into<Output>,
        F: Fn(A, H) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<O>> + Send + 'static,
    {
        let mut tool = Self::from_fn(A::TOOL, run);
        tool.about.is_builtin = true;
        tool.returns::<crate::Text>()
    }

    /// Puts a tool that nobody else holds yet into `group`.
    pub fn in_group(mut self, group: &str) -> Self {
        if let Some(spec) = Arc::get_mut(&mut self.0) {
            group.clone_into(&mut spec.about.group);
        }
        self
    }
}

fn parse<A: DeserializeOwned>(arguments: &Value) -> Result<A> {
    A::deserialize(arguments).map_err(|error| ErrorCode::BadArguments.with(error.to_string()))
}

impl<A> ToolBuilder<A> {
    /// Replaces the description that the argument type's doc comment gave.
    #[must_use]
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.about.signature.own_description = Some(description.into());
        self
    }

    /// Replaces the JSON Schema of the arguments, for a tool whose `A` is a plain [`Value`] because they are known
    /// only at run time. It is reduced to the subset that every provider takes.
    #[must_use]
    pub fn schema(self, schema: &Value) -> Self {
        self.simple_schema(schema::simplify(schema.clone()))
    }

    /// Sets the group, which is `custom` otherwise.
    #[must_use]
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.about.group = group.into();
        self
    }

    /// Arguments for `describe` and the reference to show.
    #[must_use]
    pub fn example(mut self, arguments: Value) -> Self {
        self.about.example = Some(arguments);
        self
    }

    /// A sentence for the system prompt on when to choose this tool.
    #[must_use]
    pub fn guidance(mut self, sentence: impl Into<String>) -> Self {
        self.about.guidance = Some(sentence.into());
        self
    }

    /// Names the paths that a call touches, so that calls on other paths need not wait for it.
    #[must_use]
    pub fn paths(mut self, paths: fn(&A) -> Vec<String>) -> Self {
        self.paths = Some(paths);
        self
    }

    /// Accepts the argument `name` under the unlisted name `alias` too.
    #[must_use]
    pub fn alias(self, alias: &'static str, name: &'static str) -> Self {
        self.rewrite(move |given| super::coerce::rename(given, alias, name))
    }

    /// Puts the tool behind the exec gate, because its function has effects that no handle shows.
    #[must_use]
    pub fn exec(mut self) -> Self {
        self.about.access = self.about.access.and(Access::EXECUTE);
        self.about.unasked = self.about.unasked.and(Access::EXECUTE);
        self
    }

    /// Replaces the schema with one that is already in the subset that every provider takes.
    pub fn simple_schema(mut self, schema: Value) -> Self {
        self.about.signature.own_schema = Some(schema);
        self
    }

    /// Names the type of the data in the tool's results.
    pub fn returns<T: JsonSchema>(mut self) -> Self {
        self.about.data_schema = Some(|| schemars::schema_for!(T).to_value());
        self
    }

    /// Reshapes the raw arguments before they are coerced.
    pub fn rewrite(mut self, rewrite: impl Fn(&mut Map<String, Value>) -> Result<()> + Send + Sync + 'static) -> Self {
        self.about.rewrites.push(Box::new(rewrite));
        self
    }

    /// Accepts and drops an argument that models bring from other tools.
    pub fn ignore(self, name: &'static str) -> Self {
        self.rewrite(move |given| {
            given.shift_remove(name);
            Ok(())
        })
    }

    /// Takes a boolean field that is marked `#[schemars(skip)]`. It costs no tokens until an error names it.
    pub fn unlisted_flag(mut self, name: &'static str) -> Self {
        self.about.unlisted_flag = Some(name);
        self
    }

    /// Says which of the declared access a call with these arguments does without.
    pub fn forgoes(mut self, unneeded: fn(&A) -> Access) -> Self {
        self.narrow = Some(unneeded);
        self.about.narrows = true;
        self
    }

    /// A call conflicts with no other, even in a batch.
    pub fn independent(mut self) -> Self {
        self.reach = Some(Reach::Nothing);
        self
    }

    /// Calls of such tools keep their order among themselves in a batch.
    pub fn in_order(mut self) -> Self {
        self.reach = Some(Reach::Session);
        self
    }

    /// The tool only ever adds, so it is not annotated as destructive.
    pub fn additive(mut self) -> Self {
        self.about.additive = true;
        self
    }

    /// `""` for an optional string is a value, not an unused option.
    pub fn keep_empty_strings(mut self) -> Self {
        self.about.keeps_empty_strings = true;
        self
    }

    /// Takes `unsafe: true`, described to the model by `effect`.
    pub fn unsafe_override(mut self, effect: &'static str) -> Self {
        self.about.liftable_guard = Some(effect);
        self
    }

    /// Hides the tool while `check` fails. A call then gets that error, unless it lifts the tool's guard.
    pub fn available_when(self, check: impl Fn(&Config) -> Result<()> + Send + Sync + 'static) -> Self {
        self.available_given(move |config, _| check(config))
    }

    /// As `available_when`, but a call is still answered.
    pub fn offered_when(mut self, check: impl Fn(&Config) -> Result<()> + Send + Sync + 'static) -> Self {
        self.about.always_answers = true;
        self.available_when(check)
    }

    /// As `available_when`, for a check that also looks at the backends.
    pub fn available_given(mut self, check: impl Fn(&Config, &Ports) -> Result<()> + Send + Sync + 'static) -> Self {
        self.about.availability = Some(Box::new(check));
        self
    }
}

impl<A: DeserializeOwned + 'static> From<ToolBuilder<A>> for Tool {
    fn from(ToolBuilder { about, run, paths, narrow, reach }: ToolBuilder<A>) -> Self {
        let declared = about.access;
        let inspect = Box::new(move |arguments: &Value| {
            let arguments = parse::<A>(arguments)?;
            let access = narrow.map_or(declared, |unneeded| declared.without(unneeded(&arguments)));
            let reach = reach.clone().unwrap_or_else(|| match paths {
                Some(paths) => Reach::Paths(paths(&arguments)),
                None if access.intersects(Access::READ) || access.writes_workspace() => Reach::Workspace,
                None => Reach::Nothing,
            });
            Ok(Needs { access, reach })
        });
        Self(Arc::new(Spec { about, inspect, run }))
    }
}

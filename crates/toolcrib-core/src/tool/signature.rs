//! A tool's description and the schema of its arguments.
//!
//! Both usually come from the argument type. Deriving them is most of the cost of making a tool, and a process that
//! makes one call needs those of one tool, so it is put off until somebody asks.

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde_json::Value;

use super::schema::{self, Described};

pub(crate) struct Signature {
    derive: fn() -> Described,
    derived: OnceLock<Described>,
    /// Given in place of the derived one.
    pub own_description: Option<String>,
    pub own_schema: Option<Value>,
}

impl Signature {
    pub fn of<A: JsonSchema>() -> Self {
        Self { derive: schema::describe::<A>, derived: OnceLock::new(), own_description: None, own_schema: None }
    }

    /// The schema that calls are checked against. It is kept from the first call on.
    pub fn schema(&self) -> &Value {
        self.own_schema.as_ref().unwrap_or_else(|| &self.derived.get_or_init(self.derive).schema)
    }

    /// A copy for a list of tools. Most listed tools are never called, so listing one does not keep its schema.
    pub fn to_described(&self) -> Described {
        let derived = self.derived.get().cloned().unwrap_or_else(self.derive);
        Described {
            description: self.own_description.clone().unwrap_or(derived.description),
            schema: self.own_schema.clone().unwrap_or(derived.schema),
        }
    }
}

impl Default for Signature {
    fn default() -> Self {
        Self::of::<Value>()
    }
}

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What outlives a call and a reload: background processes, the todo list, thoughts, and whose changes are whose.
#[derive(Clone)]
pub struct Session {
    id: Arc<str>,
    state: Arc<Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>>,
    notes: Arc<Mutex<Notes>>,
}

/// What is to be done when the session is closed.
#[derive(Default)]
struct Closing(Mutex<Vec<futures::future::BoxFuture<'static, ()>>>);

#[derive(Default)]
struct Notes {
    todos: Vec<Todo>,
    thoughts: Vec<String>,
}

/// The oldest thoughts are dropped past these, so that a long session's memory levels off.
const MAX_THOUGHTS: usize = 1000;
const MAX_THOUGHT_BYTES: usize = 4 << 20;

/// One entry of the todo list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Todo {
    /// What is to be done.
    #[schemars(description = "")]
    pub content: String,
    /// How far it has got.
    #[schemars(description = "")]
    #[serde(default)]
    pub status: TodoStatus,
}

impl Todo {
    /// An entry.
    pub fn new(content: impl Into<String>, status: TodoStatus) -> Self {
        Self { content: content.into(), status }
    }
}

/// How far an entry of the todo list has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TodoStatus {
    /// Not begun.
    #[default]
    Pending,
    /// Under way.
    InProgress,
    /// Done.
    Completed,
}

impl Default for Session {
    fn default() -> Self {
        Self { id: format!("{:016x}", fastrand::u64(..)).into(), state: Arc::default(), notes: Arc::default() }
    }
}

impl Session {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The session's one `T`, made on first use and dropped with the session.
    pub fn state<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let value = state.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        Arc::clone(value).downcast().unwrap_or_else(|_| unreachable!("entries are keyed by their type"))
    }

    /// Has `ending` awaited when the session is closed.
    pub fn on_close(&self, ending: impl Future<Output = ()> + Send + 'static) {
        self.state::<Closing>().0.lock().unwrap_or_else(PoisonError::into_inner).push(Box::pin(ending));
    }

    pub async fn close(&self) {
        let endings = std::mem::take(&mut *self.state::<Closing>().0.lock().unwrap_or_else(PoisonError::into_inner));
        for ending in endings {
            ending.await;
        }
    }

    /// The same session with a todo list and thoughts of its own, for a subagent.
    #[must_use]
    pub fn child(&self) -> Self {
        Self { notes: Arc::default(), ..self.clone() }
    }

    pub fn todos(&self) -> Vec<Todo> {
        self.notes().todos.clone()
    }

    pub fn set_todos(&self, todos: Vec<Todo>) {
        self.notes().todos = todos;
    }

    pub fn thoughts(&self) -> Vec<String> {
        self.notes().thoughts.clone()
    }

    pub fn add_thought(&self, thought: String) {
        let thoughts = &mut self.notes().thoughts;
        let mut bytes = thought.len();
        let kept = thoughts.iter().rev().take(MAX_THOUGHTS - 1).take_while(|earlier| {
            bytes += earlier.len();
            bytes <= MAX_THOUGHT_BYTES
        });
        let dropped = thoughts.len() - kept.count();
        thoughts.drain(..dropped);
        thoughts.push(thought);
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

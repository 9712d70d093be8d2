use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::sync::Arc;

use crate::{Call, Error, ErrorCode, Result};

/// The backends that do a toolbox's work, each found by its trait: `ports.get::<dyn FileBackend>()`.
#[derive(Clone, Default)]
pub struct Ports {
    backends: Arc<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    call: Call,
}

enum Port<P: ?Sized> {
    Fixed(Arc<P>),
    PerCall(Bind<P>),
}

type Bind<P> = Box<dyn Fn(&Call) -> Arc<P> + Send + Sync>;

impl Ports {
    /// Adds or replaces a backend.
    pub fn set<P: ?Sized + Send + Sync + 'static>(&mut self, port: Arc<P>) {
        Arc::make_mut(&mut self.backends).insert(TypeId::of::<P>(), Arc::new(Port::Fixed(port)));
    }

    /// Adds a backend that is told which call it serves. It reports to that call, and one that changes or runs
    /// something asks the call for approval first.
    pub fn set_per_call<P: ?Sized + Send + Sync + 'static>(
        &mut self,
        bind: impl Fn(&Call) -> Arc<P> + Send + Sync + 'static,
    ) {
        Arc::make_mut(&mut self.backends).insert(TypeId::of::<P>(), Arc::new(Port::PerCall(Box::new(bind))));
    }

    /// Adds all of `other`, which wins where both have a backend.
    pub fn extend(&mut self, other: &Self) {
        Arc::make_mut(&mut self.backends).extend(HashMap::clone(&other.backends));
    }

    /// The same backends, serving `call`.
    #[must_use]
    pub fn serving(&self, call: &Call) -> Self {
        Self { backends: self.backends.clone(), call: call.clone() }
    }

    pub fn call(&self) -> &Call {
        &self.call
    }

    /// The backend, or `unavailable`.
    pub fn get<P: ?Sized + Send + Sync + 'static>(&self) -> Result<Arc<P>> {
        match self.port::<P>() {
            Some(Port::Fixed(port)) => Ok(port.clone()),
            Some(Port::PerCall(bind)) => Ok(bind(&self.call)),
            None => {
                let name = type_name::<P>().rsplit("::").next().unwrap_or_default();
                Err(ErrorCode::Unavailable.with(format!("this toolbox was built without a {name}")))
            }
        }
    }

    fn port<P: ?Sized + 'static>(&self) -> Option<&Port<P>> {
        self.backends.get(&TypeId::of::<P>())?.downcast_ref()
    }
}

/// Counts tokens for the output budget.
pub trait Tokenizer: Send + Sync {
    /// The number of tokens in `text`. It must not exceed the number of bytes.
    fn count(&self, text: &str) -> usize;
}

/// Runs blocking or CPU-heavy work off the async threads. A panic in it is an `internal` error.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    joined(tokio::task::spawn_blocking(work)).await
}

/// As [`blocking`], for work that can take long. Its call is cancelled once nobody waits for the result.
pub async fn cancellable<T: Send + 'static>(
    work: impl FnOnce(&crate::Call) -> Result<T> + Send + 'static,
) -> Result<T> {
    let call = crate::Call::default();
    let own = call.clone();
    call.drive(blocking(move || work(&own)), std::future::pending()).await
}

/// Opens something that a backend keeps by id, and that `opening` wraps in a value which releases it when dropped. It
/// runs to its end in a task of its own, since a caller that gave up with the id on its way could release nothing.
pub(crate) async fn open_owned<T: Send + 'static>(
    opening: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    joined(tokio::spawn(opening)).await
}

pub(crate) async fn joined<T>(task: tokio::task::JoinHandle<Result<T>>) -> Result<T> {
    task.await.unwrap_or_else(|failure| match failure.try_into_panic() {
        Ok(payload) => Err(panic_error(&*payload)),
        Err(_) => Err(ErrorCode::Cancelled.with("the runtime is shutting down")),
    })
}

pub(crate) fn panic_error(payload: &(dyn Any + Send)) -> Error {
    let reason = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    ErrorCode::Internal.with(format!(
        "the tool crashed ({}). This is a bug, not your mistake; other calls still work",
        reason.unwrap_or("no reason given")
    ))
}

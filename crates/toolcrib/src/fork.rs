//! Forks of a toolbox's workspace.

use std::ops::Deref;

use serde_json::json;
use toolcrib_agents::call_for_program;
pub use toolcrib_host::forks::Report as ForkReport;

use crate::{Output, Result, Toolbox};

/// A toolbox that works in a fork of its parent's workspace. It derefs to [`Toolbox`].
///
/// The fork outlasts this value, until [`Fork::drop`] or `toolcrib fork drop` removes it. The data of each result here
/// is a [`ForkReport`].
#[derive(Clone, Debug)]
pub struct Fork {
    name: String,
    parent: Toolbox,
    toolbox: Toolbox,
}

impl Toolbox {
    /// Forks the workspace as it is now, and gives a toolbox with the same settings that works there.
    pub async fn fork(&self, name: &str) -> Result<Fork> {
        self.ask_about_fork("new", name, false).await?;
        self.open_new_fork(name).await
    }

    /// As [`Toolbox::fork`], for a fork that runs in a Kubernetes pod of this image.
    pub async fn fork_in_pod(&self, name: &str, image: &str) -> Result<Fork> {
        call_for_program(&self.0, json!({"action": "new", "name": name, "pod": image}), std::future::pending()).await?;
        self.open_new_fork(name).await
    }

    async fn open_new_fork(&self, name: &str) -> Result<Fork> {
        let settings = self.config().root().into_iter().fold(self.settings(), |settings, root| settings.root(root));
        match self.0.with_settings(&settings.set("fork", name)) {
            Ok(dispatcher) => Ok(Fork { name: name.to_owned(), parent: self.clone(), toolbox: Toolbox(dispatcher) }),
            Err(error) => self.ask_about_fork("drop", name, false).await.and(Err(error)),
        }
    }

    async fn ask_about_fork(&self, action: &str, name: &str, force: bool) -> Result<Output> {
        call_for_program(&self.0, json!({"action": action, "name": name, "force": force}), std::future::pending()).await
    }
}

impl Fork {
    /// The name that `toolcrib fork` knows it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The work that has not been merged, as a unified diff.
    pub async fn diff(&self) -> Result<Output> {
        self.parent.ask_about_fork("diff", &self.name, false).await
    }

    /// Merges the work into the parent as one change. A conflict is an error, and changes nothing.
    pub async fn merge(&self) -> Result<Output> {
        self.parent.ask_about_fork("merge", &self.name, false).await
    }

    /// Brings the parent's work into the fork, and marks any conflicts there.
    pub async fn update(&self) -> Result<Output> {
        self.parent.ask_about_fork("update", &self.name, false).await
    }

    /// Closes this toolbox and removes the fork. Without `force`, it does neither if work would be lost.
    pub async fn drop(&self, force: bool) -> Result<Output> {
        if !force {
            self.parent.ask_about_fork("check_drop", &self.name, false).await?;
        }
        self.toolbox.close().await;
        self.parent.ask_about_fork("drop", &self.name, force).await
    }
}

impl Deref for Fork {
    type Target = Toolbox;

    fn deref(&self) -> &Toolbox {
        &self.toolbox
    }
}

//! Calls that no list of tools shows: raw operations, and the parts of a provider's own tools.
//!
//! Each is a tool that bears the name of a listed one. So the settings, approvals, the journal and the audit log treat
//! it as that tool, and it needs no rule of its own.

use super::Dispatcher;
use super::registry::{Entry, Registry};
use super::selection::specificity;
use crate::{Result, Tool};

/// Where a dispatcher looks for a name before it looks among its tools.
#[derive(Clone, Copy)]
pub struct Unlisted {
    find: fn(&str) -> Option<Tool>,
    heeds_selection: bool,
}

impl Unlisted {
    /// Calls that work while the tool whose name they bear is switched on.
    pub fn for_model(find: fn(&str) -> Option<Tool>) -> Self {
        Self { find, heeds_selection: true }
    }

    /// Calls that `tools` does not hide, since that chooses what a model is offered. `disabled_tools` still does.
    pub fn for_host(find: fn(&str) -> Option<Tool>) -> Self {
        Self { find, heeds_selection: false }
    }

    pub(super) fn entry(self, registry: &Registry, name: &str) -> Option<Result<Entry>> {
        let tool = (self.find)(name)?;
        Some(registry.find(tool.name()).cloned().map(|mut entry| {
            let is_disabled = specificity(&entry.runtime.config.disabled_tools, tool.name(), tool.group()) > 0;
            entry.enabled |= !self.heeds_selection && !is_disabled;
            entry.tool = tool;
            entry
        }))
    }
}

impl Dispatcher {
    /// The same tools, and `unlisted` in place of any earlier ones.
    #[must_use]
    pub fn with_unlisted(&self, unlisted: Unlisted) -> Self {
        Self { unlisted: Some(unlisted), ..self.clone() }
    }
}

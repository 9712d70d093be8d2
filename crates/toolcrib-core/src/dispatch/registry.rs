use std::collections::HashSet;
use std::sync::Arc;

use super::selection::{check_switches, is_enabled, is_everyday, specificity};
use super::sources::{Source, ToolSource};
use crate::config::Settings;
use crate::report::HostCause;
use crate::text::{did_you_mean, shorten};
use crate::tool::Definition;
use crate::{Config, Error, ErrorCode, Ports, Result, Tool};

/// Settings and the backends that were built from them.
#[derive(Clone)]
pub struct Runtime {
    pub config: Arc<Config>,
    pub ports: Arc<Ports>,
}

/// What an assembler makes of settings.
pub struct Assembly {
    pub runtime: Runtime,
    pub tools: Vec<Tool>,
    /// Tools that run under settings of their own, by name.
    pub own_runtimes: Vec<(String, Runtime)>,
    pub sources: Vec<Arc<dyn ToolSource>>,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Registry {
    pub settings: Settings,
    pub runtime: Runtime,
    pub entries: Vec<Entry>,
    pub sources: Vec<Arc<Source>>,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub tool: Tool,
    pub runtime: Runtime,
    pub enabled: bool,
    discovered: bool,
}

impl Registry {
    pub fn new(
        settings: Settings,
        Assembly { runtime, tools, own_runtimes, sources, warnings }: Assembly,
    ) -> Result<Self> {
        check_names(&tools)?;
        let config = &runtime.config;
        let asked = config.ask.iter().filter(|name| !["exec", "unsafe", "hosts"].contains(&name.as_str()));
        let switches = config.tools.iter().flatten().chain(&config.disabled_tools).chain(asked);
        check_switches(switches.chain(own_runtimes.iter().map(|(name, _)| name)), &tools, config)?;
        if let Some((name, _)) = own_runtimes.iter().find(|(name, _)| tools.iter().all(|tool| tool.name() != name)) {
            let rule = "only a built-in tool, or one of your own, can have settings of its own";
            return Err(ErrorCode::BadArguments.with(format!("`{name}`: {rule}")));
        }
        let entry = |tool: Tool| {
            let own = own_runtimes.iter().find(|(name, _)| name == tool.name());
            Entry {
                enabled: is_enabled(tool.name(), tool.group(), config),
                runtime: own.map_or(&runtime, |(_, own)| own).clone(),
                tool,
                discovered: false,
            }
        };
        let entries = tools.into_iter().map(entry).collect();
        Ok(Self { settings, runtime, entries, sources: sources.into_iter().map(Source::new).collect(), warnings })
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.tool.name() == name)
    }

    /// Takes in a source's answer. Its tools follow the others by name, whichever source answers first.
    pub fn adopt(&mut self, found: &Result<Vec<Tool>>) {
        for tool in found.iter().flatten() {
            match check_names(std::slice::from_ref(tool)) {
                Err(error) => self.warn(error.message()),
                Ok(()) if self.has(tool.name()) => {
                    self.warn(&format!("a second tool named `{}` was left out", tool.name()))
                }
                Ok(()) => {
                    let enabled = is_enabled(tool.name(), tool.group(), &self.runtime.config);
                    self.entries.push(Entry {
                        tool: tool.clone(),
                        runtime: self.runtime.clone(),
                        enabled,
                        discovered: true,
                    });
                }
            }
        }
        self.entries.sort_by_cached_key(|entry| entry.discovered.then(|| entry.tool.name().to_owned()));
        if let Err(error) = found {
            self.warn(error.message());
        }
    }

    pub fn forget_discovered(&mut self) {
        self.entries.retain(|entry| !entry.discovered);
        self.sources = self.sources.iter().map(|source| source.unasked()).collect();
    }

    fn warn(&mut self, warning: &str) {
        let warning = self.runtime.config.keys().hide(warning.to_owned());
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// The same tools, with only those enabled that `keep` accepts and, if it is given, `wanted` names.
    pub fn narrowed(&self, wanted: Option<&[String]>, keep: impl Fn(&Tool) -> bool) -> Self {
        let mut narrowed = Self { sources: Vec::new(), ..self.clone() };
        for entry in &mut narrowed.entries {
            entry.enabled &= keep(&entry.tool)
                && wanted.is_none_or(|wanted| specificity(wanted, entry.tool.name(), entry.tool.group()) > 0);
        }
        narrowed
    }

    pub fn find(&self, name: &str) -> Result<&Entry> {
        self.entries.iter().find(|entry| entry.tool.name() == name).ok_or_else(|| {
            let offered: Vec<&str> = self.offered().map(Tool::name).collect();
            let mut hint = did_you_mean(name, offered.iter().copied());
            if hint.is_empty() {
                hint = format!(" The tools are: {}", offered.join(", "));
            }
            ErrorCode::UnknownTool.with(format!("there is no tool `{}`.{hint}", shorten(name, 64)))
        })
    }

    pub fn offers(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.tool.name() == name && entry.hidden().is_none())
    }

    pub fn offered(&self) -> impl Iterator<Item = &Tool> {
        self.entries.iter().filter(|entry| entry.hidden().is_none()).map(|entry| &entry.tool)
    }

    pub fn offered_definitions(&self) -> impl Iterator<Item = Definition> {
        self.entries.iter().filter(|entry| entry.hidden().is_none()).map(|entry| entry.definition_with(None))
    }

    pub fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.entries.iter().map(Entry::definition)
    }
}

impl Entry {
    pub fn definition(&self) -> Definition {
        self.definition_with(self.hidden())
    }

    /// For a caller that knows whether the tool is hidden. Finding that out can take a look at the disk.
    fn definition_with(&self, hidden: Option<Error>) -> Definition {
        let config = &self.runtime.config;
        Definition::of(&self.tool, config.allow_unsafe, is_everyday(&self.tool, config), hidden)
    }

    /// Why no call of this tool can work, if none can.
    fn hidden(&self) -> Option<Error> {
        self.check_enabled()
            .and_then(|()| self.check_gate(self.tool.is_exec()))
            .and_then(|()| self.check_available())
            .err()
    }

    pub fn check_enabled(&self) -> Result<()> {
        if !self.enabled {
            return Err(HostCause::ToolSwitchedOff { tool: self.tool.name().to_owned() }.into());
        }
        Ok(())
    }

    pub fn check_gate(&self, gated: bool) -> Result<()> {
        if gated && !self.runtime.config.enable_exec_tools {
            return Err(HostCause::GateClosed { tool: self.tool.name().to_owned() }.into());
        }
        Ok(())
    }

    pub fn check_available(&self) -> Result<()> {
        self.tool.0.about.availability.as_ref().map_or(Ok(()), |check| check(&self.runtime.config, &self.runtime.ports))
    }
}

fn check_names(tools: &[Tool]) -> Result<()> {
    let mut seen = HashSet::new();
    for name in tools.iter().map(Tool::name) {
        let portable = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
        if !(1..=64).contains(&name.len()) || !name.bytes().all(portable) {
            let rule = "must be 1 to 64 letters, digits, `_` or `-`";
            return Err(ErrorCode::BadArguments.with(format!("the tool name `{name}` {rule}")));
        }
        if !seen.insert(name) {
            return Err(ErrorCode::AlreadyExists.with(format!("two tools are named `{name}`; rename or drop one")));
        }
    }
    Ok(())
}

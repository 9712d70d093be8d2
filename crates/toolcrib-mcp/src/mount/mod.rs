//! Mounts other MCP servers: their tools become ours, named `SERVER__tool`.

mod content;
mod http;
mod link;
mod names;
mod schema;
mod server;
mod stdio;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value};
use toolcrib_core::config::McpServer;
use toolcrib_core::dispatch::{Runtime, ToolSource};
use toolcrib_core::text::did_you_mean;
use toolcrib_core::{Access, Config, ErrorCode, Handle, Result, Scope, Session, Tool};

use server::Server;

/// The sources of mounted tools under these settings. No server is started until its source is asked.
pub fn sources(runtime: &Runtime, session: &Session) -> Vec<Arc<dyn ToolSource>> {
    let mount = |(name, settings): (&String, &McpServer)| -> Arc<dyn ToolSource> {
        let prefix = names::prefix(name);
        let wanted = check_wanted(name, &prefix, settings, &runtime.config);
        Arc::new(Mount { prefix, server: wanted.map(|()| Arc::new(Server::new(name, settings, runtime, session))) })
    };
    runtime.config.mcp_servers.iter().map(mount).collect()
}

struct Mount {
    prefix: String,
    /// The error is why the settings keep it out.
    server: Result<Arc<Server>>,
}

/// The least that a mounted tool may do. As a reader of the workspace, it keeps its place after a write in a batch.
struct Mounted;

impl Handle for Mounted {
    const ACCESS: Access = Access::READ.and(Access::FETCH);

    fn grant(_: &Scope) -> Self {
        Self
    }
}

#[async_trait]
impl ToolSource for Mount {
    fn owns(&self, name: &str) -> bool {
        name.starts_with(&self.prefix)
    }

    async fn discover(&self) -> Result<Vec<Tool>> {
        let server = self.server.clone()?;
        let mut listed = server.list().await?;
        let own_names: Vec<String> = listed.iter().map(|tool| tool.name.to_string()).collect();
        let names = names::assign(&self.prefix, &own_names);
        if let Some(wanted) = &server.settings.tools {
            listed.retain(|tool| wanted.iter().any(|name| *name == tool.name || *name == names[&*tool.name]));
            if let Some(first) = wanted.first().filter(|_| listed.is_empty()) {
                let (name, hint) = (&server.name, did_you_mean(first, own_names.iter().map(String::as_str)));
                let message = format!("mcp_servers.{name}.tools names none of that server's tools.{hint}");
                return Err(ErrorCode::NotFound.with(format!("{message} It has: {}", own_names.join(", "))));
            }
        }
        Ok(listed.iter().map(|tool| adapt(&server, &names[&*tool.name], tool)).collect())
    }
}

/// A server none of whose tools could be called is not even started.
fn check_wanted(name: &String, prefix: &str, settings: &McpServer, config: &Config) -> Result<()> {
    // As for any tool, the list that names it more closely wins.
    let closeness = |list: &[String]| (list.contains(name), list.contains(name) || list.iter().any(|it| it == "all"));
    let disabled = closeness(&config.disabled_tools);
    let as_group = config.tools.as_deref().map_or(disabled == (false, false), |wanted| closeness(wanted) > disabled);
    let singled_out = config.tools.iter().flatten().any(|entry| entry.starts_with(prefix));
    if !singled_out && !as_group {
        let message = format!("the MCP server `{name}` is left out by the `tools` or `disabled_tools` setting");
        return Err(ErrorCode::ToolDisabled.with(message));
    }
    if !settings.read_only && !config.enable_exec_tools {
        return Err(ErrorCode::ExecDisabled.with(format!(
            "the MCP server `{name}` is not mounted, since toolcrib is read-only. The operator can pass --exec, or \
                 set mcp_servers.{name}.read_only if its tools change nothing"
        )));
    }
    Ok(())
}

fn adapt(server: &Arc<Server>, name: &str, listed: &rmcp::model::Tool) -> Tool {
    let schema::Adapted { schema, nullable } = schema::adapt(Value::Object((*listed.input_schema).clone()));
    let read_only = server.settings.read_only;
    // The server's own hint opens no gate. It only says that a call which was lost can be sent again.
    let repeatable = read_only || listed.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true));
    let (called, own_name) = (server.clone(), listed.name.to_string());
    let run = move |mut arguments: Map<String, Value>, _: Mounted| {
        for name in &nullable {
            arguments.entry(name).or_insert(Value::Null);
        }
        let (server, own_name) = (called.clone(), own_name.clone());
        async move { server.call(&own_name, arguments, repeatable).await }
    };
    let description = listed.description.as_deref().or(listed.title.as_deref()).filter(|text| !text.trim().is_empty());
    let tool = Tool::from_fn(name, run)
        .description(description.unwrap_or(&listed.name).trim())
        .simple_schema(schema)
        .group(&server.name)
        .keep_empty_strings();
    if read_only { tool.into() } else { tool.exec().into() }
}

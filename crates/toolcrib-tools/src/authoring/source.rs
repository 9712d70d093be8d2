//! Offers authored functions as tools.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use toolcrib_core::authoring::{AuthoredTool, Workshop};
use toolcrib_core::dispatch::{Runtime, ToolSource};
use toolcrib_core::process::Services;
use toolcrib_core::{ErrorCode, Result, Tool};

use super::pool::{Origin, Pool};
use super::survey::{Depth, Survey};
use super::worker::Means;

pub(super) struct Authored(pub Runtime);

#[async_trait]
impl ToolSource for Authored {
    fn owns(&self, name: &str) -> bool {
        let is_mounted = |server: &String| name.strip_prefix(server).is_some_and(|rest| rest.starts_with("__"));
        !self.0.config.mcp_servers.keys().any(is_mounted)
    }

    /// A version holds its schemas, so offering one starts no Python.
    async fn discover(&self) -> Result<Vec<Tool>> {
        let workshop = Workshop::new(&self.0.ports);
        let (origin, tools) = if self.0.config.tools_live {
            (Origin::WorkingCopy, self.working_tools(workshop).await?)
        } else if let Some(number) = workshop.history().await?.offered {
            (Origin::Version(number), workshop.version(number).await?.tools)
        } else {
            return Ok(Vec::new());
        };
        let pool = Pool::new(origin);
        // A server may have been mounted under a file's name since it was published.
        Ok(tools.into_iter().filter(|tool| self.owns(&tool.name)).map(|tool| bind(tool, pool.clone())).collect())
    }
}

impl Authored {
    async fn working_tools(&self, workshop: Workshop) -> Result<Vec<AuthoredTool>> {
        let Runtime { config, ports } = &self.0;
        if !config.enable_exec_tools {
            return Err(ErrorCode::ExecDisabled.with(
                "`tools_live` runs the working copy of authored tools, and toolcrib is read-only. The operator can \
                 allow it with --exec (enable_exec_tools = true)",
            ));
        }
        let copy = workshop.working_copy().await?;
        let survey = Survey::of(&copy.files, Depth::Offered, &(Services::new(ports), workshop, config.clone())).await?;
        if survey.tools.is_empty() && !survey.problems.is_empty() {
            let problems = survey.problems.join("\n");
            return Err(ErrorCode::ToolFailed.with(format!("{} offers no tool:\n{problems}", copy.directory)));
        }
        Ok(survey.tools)
    }
}

/// The tool keeps `pool`, and so its version, for as long as anyone holds it.
pub(super) fn bind(tool: AuthoredTool, pool: Arc<Pool>) -> Tool {
    let (name, description, schema) = (tool.name.clone(), tool.description.clone(), tool.schema.clone());
    let tool = Arc::new(tool);
    let run = move |arguments: Value, means: Means| {
        let (tool, pool) = (tool.clone(), pool.clone());
        async move { pool.call(&tool, &arguments, &means).await }
    };
    Tool::from_fn(name, run)
        .description(description)
        .simple_schema(schema)
        .group("authored")
        .keep_empty_strings()
        .into()
}

//! `json_query`, `yaml_query` and `toml_query`, which differ only in the format that they read.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use toolcrib_core::files::Files;
use toolcrib_core::worker::Worker;
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, ToolBuilder, arguments, blocking, text};

use super::formats::{Document, Format};
use super::query::{self, Source};

macro_rules! query_tool {
    ($(#[$description:meta])* $function:ident: $name:ident for $tool:literal reads $format:ident, $example:tt $(, $guidance:literal)?) => {
        arguments! {
            $(#[$description])*
            pub struct $name for $tool {
                optional {
                    path: String,
                    /// Text, in place of path
                    content: String,
                    /// A path such as a.b[0].c or items[].name, or a jq filter. Default .
                    query: String,
                }
            }
        }

        pub(super) fn $function() -> Tool {
            let tool = Tool::typed(|args: $name, handles| run(Format::$format, args.path, args.content, args.query, handles)).returns::<crate::results::Values>();
            lenient(tool).paths(|args| vec![args.path.clone()]).example(json!($example))$(.guidance($guidance))?.into()
        }
    };
}

query_tool! {
    /// Query JSON. Comments are fine; JSON Lines form an array.
    json: JsonQuery for "json_query" reads Json, {"path": "package.json", "query": "scripts.test"},
    "To get values out of a big JSON, YAML or TOML file, query it instead of reading it."
}

query_tool! {
    /// Query YAML, as JSON. Several documents form an array.
    yaml: YamlQuery for "yaml_query" reads Yaml, {"path": "compose.yaml", "query": "services[].image"}
}

query_tool! {
    /// Query TOML, as JSON.
    toml: TomlQuery for "toml_query" reads Toml, {"path": "Cargo.toml", "query": ".dependencies | keys"}
}

/// Models call the query a filter, and send JSON content as the value itself.
fn lenient<A>(tool: ToolBuilder<A>) -> ToolBuilder<A> {
    tool.alias("filter", "query").rewrite(|given: &mut Map<String, Value>| {
        if let Some(content) = given.get_mut("content").filter(|content| content.is_object() || content.is_array()) {
            *content = content.to_string().into();
        }
        Ok(())
    })
}

async fn run(
    format: Format,
    path: String,
    content: String,
    query: String,
    (files, worker, config): (Files, Worker, Arc<Config>),
) -> Result<Output> {
    let document = match (path.is_empty(), content.is_empty()) {
        (false, true) => load(format, &files, &path).await?,
        (true, false) => blocking(move || format.read("content", &content)).await?,
        _ => return Err(ErrorCode::BadArguments.with("give either `path` or `content`")),
    };
    query::answer(document, Source::Document, query, &worker).await?.into_output(config.max_output_tokens).await
}

async fn load(format: Format, files: &Files, path: &str) -> Result<Document> {
    let file = files.read(path).await?;
    blocking(move || {
        let decoded = text::decode(&file.path, &file.bytes, None)?;
        let mut document = format.read(&file.path, &decoded.text)?;
        let damage = decoded.lossy.then(|| format!("bytes that are not {} appear as U+FFFD", decoded.encoding.name()));
        document.notes.extend(file.notes.iter().map(ToString::to_string).chain(decoded.encoding.note()).chain(damage));
        Ok(document)
    })
    .await
}

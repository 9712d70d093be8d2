use serde_json::{Map, Value, json};
use toolcrib_core::authoring::{AuthoredTool, WorkingCopy, coerce_arguments};
use toolcrib_core::text::{did_you_mean, shorten};
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments};

use super::pool::{Origin, Pool};
use super::survey::{Module, check_file_name};
use super::worker::{Home, Means, Worker};
use super::{layout, source};

arguments! {
    /// Call a tool that you are writing, as it is on disk now. Each public function, with type hints and a docstring,
    /// in the tools directory's FILE.py is the tool FILE__function. An unknown name shows the directory and an example.
    pub struct ToolTry for "tool_try" {
        required {
            name: String,
        }
        optional {
            /// The function's arguments.
            arguments: Map<String, Value>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .available_when(super::is_switched_on)
        .guidance(
            "For a job that recurs, write a Python tool: check it with tool_try, then offer it with tool_publish.",
        )
        .example(json!({"name": "notes__write", "arguments": {"title": "plan", "text": "Ship it."}}))
        .into()
}

async fn run(args: ToolTry, means: Means) -> Result<Output> {
    let (_, workshop, config) = &means;
    let copy = workshop.working_copy().await?;
    let name = args.name.trim();
    let (stem, function) = name.split_once("__").or_else(|| name.split_once('.')).unwrap_or((name, ""));
    let file = find_file(&copy, stem)?;
    check_file_name(file, config).map_err(|problem| ErrorCode::ToolFailed.with(problem))?;

    let mut worker = Worker::start(&means, &copy.files, Home::Lasting).await?;
    let module = match Module::import(&mut worker, file, config.command_timeout).await {
        Ok(module) => module,
        Err(error) => return Err(worker.end_with(error.context(format!("{file} does not import"))).await),
    };
    let tool = find_tool(&copy, file, &module, function)?;
    let arguments =
        coerce_arguments(&source::bind(tool.clone(), Pool::new(Origin::WorkingCopy)), args.arguments.into())
            .map_err(|error| error.context(&tool.name))?;
    match worker.call(file, &tool.function, &arguments, config.command_timeout).await {
        Ok(text) => Ok(Output::new(text).notes(worker.end().await)),
        Err(error) => Err(worker.end_with(error).await),
    }
}

fn find_file<'a>(copy: &'a WorkingCopy, stem: &str) -> Result<&'a str> {
    let tool_files = || layout::modules(&copy.files).filter(|file| !layout::is_helper(file));
    tool_files().find(|file| layout::stem(file) == stem).ok_or_else(|| {
        let wanted = format!("{}.py", shorten(stem, 64));
        let hint = did_you_mean(stem, tool_files().map(layout::stem));
        let notes: String = copy.notes.iter().map(|note| format!(" ({note})")).collect();
        let lesson = layout::lesson(&copy.directory);
        ErrorCode::NotFound.with(format!("there is no tool file {wanted}{notes}.{hint} {lesson}"))
    })
}

fn find_tool(copy: &WorkingCopy, file: &str, module: &Module, name: &str) -> Result<AuthoredTool> {
    let lesson = || layout::lesson(&copy.directory);
    let Some(function) = module.functions.iter().find(|function| function.name == name) else {
        let names: Vec<String> = module.functions.iter().map(|function| function.tool_name(file)).collect();
        return Err(ErrorCode::NotFound.with(match names.is_empty() {
            true => format!("{file} defines no public function but tests, which tool_publish runs. {}", lesson()),
            false if name.is_empty() => format!("name one of the tools of {file}: {}", names.join(", ")),
            false => format!("{file} has no tool `{}`. Its tools are: {}", shorten(name, 64), names.join(", ")),
        }));
    };
    function
        .as_tool(file)
        .map_err(|problems| ErrorCode::ToolFailed.with(format!("{}\n{}", problems.join("\n"), lesson())))
}

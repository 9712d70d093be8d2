use serde_json::json;
use toolcrib_core::{Output, Result, Tool, arguments};

use super::frameworks::{self, Request, Suite};
use super::project::{Handles, Project};

arguments! {
    /// Run Python tests with pytest, or unittest without it.
    pub struct PythonTests for "python_tests" {
        optional {
            path: Option<String>,
            /// Part of a test's name.
            filter: Option<String>,
            /// Seconds
            timeout: Option<f64>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).returns::<crate::results::Tests>().ignore("description").example(json!({"path": "tests"})).into()
}

async fn run(args: PythonTests, handles: Handles) -> Result<Output> {
    let request = Request::new(args.filter, Vec::new())?;
    let project = Project::find(handles, args.path.as_deref(), None, args.timeout).await?;
    frameworks::run_all(&project, vec![Suite::python(&project)], &request).await
}

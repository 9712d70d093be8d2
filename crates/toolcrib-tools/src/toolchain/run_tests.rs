use serde_json::json;
use toolcrib_core::{Output, Result, Tool, arguments};

use super::frameworks::{self, Request, Suite, TestFramework};
use super::project::{Handles, Project};

arguments! {
    /// Run the project's tests. Gives the counts and explains each failure.
    pub struct RunTests for "run_tests" {
        optional {
            path: Option<String>,
            /// Part of a test's name.
            filter: Option<String>,
            /// Detected by default.
            framework: Option<TestFramework>,
            args: Vec<String>,
            cwd: Option<String>,
            /// Seconds
            timeout: Option<f64>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<crate::results::Tests>()
        .ignore("description")
        .guidance("After a change, check it with run_tests.")
        .example(json!({"path": "tests/test_parser.py", "filter": "empty_input"}))
        .into()
}

async fn run(args: RunTests, handles: Handles) -> Result<Output> {
    let request = Request::new(args.filter, args.args)?;
    let project = Project::find(handles, args.path.as_deref(), args.cwd.as_deref(), args.timeout).await?;
    let suites = match args.framework {
        Some(framework) => vec![Suite::named(&project, framework)],
        None => frameworks::detect(&project).await?,
    };
    frameworks::run_all(&project, suites, &request).await
}

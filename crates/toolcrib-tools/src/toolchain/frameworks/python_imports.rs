//! Makes sure that Python tests the tree that was asked for.
//!
//! An editable install points at one checkout, so in a worktree that shares its environment `import calc` finds the other
//! tree's code. A short script asks the project's Python where each package would come from. One from another checkout is
//! overruled through `PYTHONPATH`. An installed copy is not, since it may hold compiled parts that the source lacks.

use serde::Deserialize;
use toolcrib_core::Result;
use toolcrib_core::process::Run;

use crate::toolchain::managers::start;
use crate::toolchain::project::Project;

/// The project's Python, and what the script found out.
#[derive(Default, Deserialize)]
pub(super) struct Python {
    /// The words that start it, unless it is the one on the `PATH`.
    #[serde(skip)]
    pub own: Option<Vec<String>>,
    pub has_pytest: bool,
    /// Directories such as `src` whose packages would be imported from another checkout.
    shadowed_roots: Vec<String>,
    /// Packages of which an older copy is installed.
    stale: Vec<String>,
}

impl Python {
    pub async fn of(project: &Project) -> Result<Self> {
        let own = project.python_tool("python").await?;
        let script = include_str!("python_imports.py").as_bytes().to_vec();
        let printed = match project.run(start(own.clone(), "python3", &["-B", "-"]).stdin(script)).await {
            // A `pytest` on the `PATH` can do without `python3`, and any other runner will name what is missing.
            Err(error) if error.code() == toolcrib_core::ErrorCode::Unavailable => String::new(),
            finished => finished?.stdout.text(),
        };
        let found = printed.lines().last().and_then(|line| serde_json::from_str(line).ok());
        Ok(Self { own, ..found.unwrap_or_default() })
    }

    pub fn command(&self, arguments: &[&str]) -> Run {
        start(self.own.clone(), "python3", arguments)
    }

    /// Has `run` import the project's own code, from its source. `first` goes at the front of the import path.
    pub fn importing_own_code(&self, project: &Project, mut run: Run, first: Option<&str>) -> Run {
        // Python trusts cached bytecode whose source has the same size and the same second, as a quick small edit leaves it.
        run.env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());

        let mut path: Vec<&str> = first.into_iter().chain(self.shadowed_roots.iter().map(String::as_str)).collect();
        if !path.is_empty() {
            path.extend(project.config.env.get("PYTHONPATH").map(|configured| configured.expose()));
            run.env.insert("PYTHONPATH".into(), path.join(":"));
        }
        run
    }

    /// What keeps a pass from being one of this tree.
    pub fn gap(&self) -> Option<String> {
        (!self.stale.is_empty()).then(|| {
            let names = self.stale.join(", ");
            format!("Python imports an installed copy of {names}, which differs from this tree's; install it again")
        })
    }
}

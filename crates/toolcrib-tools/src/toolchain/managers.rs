//! Starts a project's tools as its own package manager would.

use serde_json::Value;
use toolcrib_core::Result;
use toolcrib_core::process::Ecosystem;

use super::project::Project;

const LOCKS: [(&str, &str); 5] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
];

impl Project {
    /// The one that `packageManager` names, or else the one whose lock file is nearest.
    pub async fn node_manager(&self) -> &'static str {
        let manifest: Value = serde_json::from_str(&self.text("package.json").await).unwrap_or_default();
        let named = manifest["packageManager"].as_str().and_then(|it| it.split('@').next());
        let lock = self.nearest(&LOCKS.map(|(lock, _)| lock)).await.unwrap_or_default();
        let by_name = LOCKS.iter().find(|(_, manager)| named == Some(manager));
        by_name.or(LOCKS.iter().find(|(name, _)| lock.ends_with(name))).map_or("npm", |(_, manager)| manager)
    }

    /// The words that start a program which the project has installed from npm's registry.
    pub async fn node_tool(&self, name: &str) -> Result<Option<Vec<String>>> {
        if let Some(own) = self.programs.of_project(Ecosystem::Node, name, &self.directory).await? {
            return Ok(Some(vec![own]));
        }
        // Yarn's Plug'n'Play has no node_modules.
        let package = format!("\"{}\":", if name == "tsc" { "typescript" } else { name });
        let is_plugged =
            self.nearest(&[".pnp.cjs"]).await.is_some() && self.text("package.json").await.contains(&package);
        Ok(is_plugged.then(|| ["yarn", "run", name].map(str::to_owned).to_vec()))
    }

    /// The words that start a program of the project's Python environment: its virtual one, or else uv's or Poetry's.
    pub async fn python_tool(&self, name: &str) -> Result<Option<Vec<String>>> {
        if let Some(own) = self.programs.of_project(Ecosystem::Python, name, &self.directory).await? {
            return Ok(Some(vec![own]));
        }
        let Some(lock) = self.nearest(&["uv.lock", "poetry.lock"]).await else { return Ok(None) };
        // Without `--frozen`, uv may rewrite the lock file.
        let start: &[&str] =
            if lock.ends_with("uv.lock") { &["uv", "run", "--quiet", "--frozen"] } else { &["poetry", "run"] };
        let is_locked = name == "python"
            || self.files.read_text(&lock).await.is_ok_and(|it| it.contains(&format!("name = \"{name}\"")));
        let words = start.iter().chain([&name]).map(|word| (*word).to_owned());
        Ok((is_locked && self.can_run(start[0]).await?).then(|| words.collect()))
    }

    /// RuboCop, through Bundler if the bundle has it.
    pub async fn rubocop(&self) -> Option<Vec<String>> {
        let is_bundled = (self.text("Gemfile").await + &self.text("Gemfile.lock").await).contains("rubocop");
        is_bundled.then(|| ["bundle", "exec", "rubocop"].map(str::to_owned).to_vec())
    }
}

/// The project's `own` program, or else `name` from the PATH, with `arguments`.
pub(super) fn start(own: Option<Vec<String>>, name: &str, arguments: &[&str]) -> toolcrib_core::process::Run {
    let words = own.unwrap_or_else(|| vec![name.to_owned()]);
    super::project::command(words.iter().map(String::as_str).chain(arguments.iter().copied()))
}

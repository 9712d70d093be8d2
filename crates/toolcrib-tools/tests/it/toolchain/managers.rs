//! Each project's tests start through its own package manager. None of these projects has anything to download.

use serde_json::json;
use toolcrib_testing::{Ran, Workspace, assert_contains, assert_starts_with, have};

#[test]
fn the_lock_file_picks_pnpm_or_yarn() {
    if !have(&["node", "pnpm", "yarn"]) {
        return;
    }
    let node = std::env::var("TOOLCRIB_TEST_NODES").unwrap_or_default();
    let env = json!({"PATH": format!("{node}:{}", std::env::var("PATH").unwrap()), "npm_config_offline": "true"});
    for (manager, lock) in [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")] {
        let test = format!(
            "require('node:test')('by', () => require('assert').match(process.env.npm_config_user_agent, /^{manager}/));\n\
                            require('node:test')('other', () => {{ throw 1 }});"
        );
        let workspace = Workspace::with(&[
            ("web/package.json", r#"{"scripts": {"test": "node --test"}}"#),
            ("web/a.test.js", &test),
            (lock, ""),
        ]);
        let result = workspace.tools_with(json!({"env": env})).ok("run_tests", json!({"cwd": "web", "filter": "by"}));
        assert_starts_with(&result, &format!("PASSED: 1 passed ({manager} test)"));
    }
}

#[test]
fn buns_own_runner_needs_no_script() {
    if !have(&["bun"]) {
        return;
    }
    let tests =
        "import {test, expect} from 'bun:test';\ntest('fine', () => {});\ntest('bad', () => { expect(1).toBe(2) });\n";
    let workspace = Workspace::with(&[("package.json", "{}"), ("bun.lock", ""), ("a.test.ts", tests)]);
    let tools = workspace.tools();
    let failed = tools.ok("run_tests", json!({}));
    assert_starts_with(&failed, "FAILED: 1 failed, 1 passed (bun test, exit code 1)\na.test.ts:3: bad: ");
    assert_contains(&failed, "Expected: 2 Received: 1");
    assert_starts_with(&tools.ok("run_tests", json!({"filter": "fine"})), "PASSED: 1 passed");
}

#[test]
fn uv_and_poetry_supply_the_python() {
    if !have(&["python3", "uv", "poetry"]) {
        return;
    }
    let test = "import sys, unittest\nclass T(unittest.TestCase):\n    def test_a(self): self.assertIn('/own-envs', sys.prefix)\n";
    let manifest = "[project]\nname = 'a'\nversion = '0'\ndependencies = []\nrequires-python = '>=3.8'\n[tool.poetry]\npackage-mode = false\n";
    for manager in ["uv", "poetry"] {
        let workspace = Workspace::with(&[("pyproject.toml", manifest), ("test_a.py", test)]);
        let [envs, cache] = ["own-envs", "cache"].map(|name| workspace.base.join(name).display().to_string());
        let env = [
            ("UV_PROJECT_ENVIRONMENT", envs.as_str()),
            ("UV_CACHE_DIR", &cache),
            ("UV_OFFLINE", "1"),
            ("POETRY_VIRTUALENVS_PATH", &envs),
            ("POETRY_CACHE_DIR", &cache),
            ("VIRTUALENV_NO_PERIODIC_UPDATE", "1"),
        ];
        [&envs, &cache].into_iter().for_each(|directory| std::fs::create_dir(directory).unwrap());
        let variables: serde_json::Value = env.into_iter().collect();
        let tools =
            workspace.tools_with(json!({"env": variables, "grants": {"commands": {"write_paths": [envs, cache]}}}));
        assert_starts_with(&tools.ok("run_tests", json!({})), "FAILED: 1 failed");
        Ran::of(std::process::Command::new(manager).arg("lock").envs(env).current_dir(&workspace.root)).ok();
        assert_starts_with(&tools.ok("run_tests", json!({})), "PASSED: 1 passed");
    }
}

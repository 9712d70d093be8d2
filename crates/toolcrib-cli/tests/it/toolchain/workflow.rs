//! An agent's whole loop over MCP: test, read the failure, edit, test, lint, diff, add, commit.

use serde_json::json;

use crate::support::{McpClient, Repo, Workspace, assert_contains, assert_starts_with, have};

struct Project {
    programs: &'static [&'static str],
    /// The first has the bug.
    files: &'static [(&'static str, &'static str)],
    failure: &'static str,
}

const PYTHON: Project = Project {
    programs: &["git", "python3", "pytest", "ruff"],
    files: &[
        ("calc.py", "def add(left, right):\n    return left - right\n"),
        ("tests/test_calc.py", "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"),
        ("pyproject.toml", "[project]\nname = \"calc\"\nversion = \"0\"\n"),
    ],
    failure: "tests/test_calc.py:5: test_add: assert -1 == 3",
};

const RUBY: Project = Project {
    programs: &["git", "bundle", "rspec", "rubocop"],
    files: &[
        ("lib/calc.rb", "def add(left, right)\n  left - right\nend\n"),
        (
            "spec/calc_spec.rb",
            "require 'calc'\n\nRSpec.describe 'add' do\n  it('sums') { expect(add(1, 2)).to eq(3) }\nend\n",
        ),
        ("Gemfile", "gem 'rspec'\n"),
        (".rubocop.yml", "AllCops:\n  NewCops: disable\nStyle/FrozenStringLiteralComment:\n  Enabled: false\n"),
        (".gitignore", "Gemfile.lock\n"),
    ],
    failure: "spec/calc_spec.rb:4: add sums: expected: 3 got: -1",
};

const RUST: Project = Project {
    programs: &["git", "cargo", "cargo-clippy"],
    files: &[
        ("src/lib.rs", "pub fn add(left: i32, right: i32) -> i32 {\n    left - right\n}\n"),
        ("tests/sums.rs", "#[test]\nfn adds() {\n    assert_eq!(calc::add(1, 2), 3);\n}\n"),
        ("Cargo.toml", "[package]\nname = \"calc\"\nedition = \"2021\"\n[lib]\ntest = false\ndoctest = false\n"),
        (".gitignore", "target\nCargo.lock\n"),
    ],
    failure: "tests/sums.rs:3: adds: assertion `left == right` failed left: -1 right: 3",
};

fn mend(project: &Project, sandbox: Option<&str>) {
    if !have(project.programs) || (sandbox == Some("bubblewrap") && !have(&["bwrap"])) {
        return;
    }
    let (repo, source) = (Repo::with(project.files), project.files[0].0);
    let mut command = repo.command(&["serve", "--exec"]);
    if let Some(sandbox) = sandbox {
        command.args(["--set", "confine_commands=true", "--set", &format!("sandbox_runtime={sandbox}")]);
    }
    let mut client = McpClient::start(command.envs(repo.environment()));
    let red = client.ok("run_tests", json!({}));
    assert_starts_with(&red, "FAILED: 1 failed, 0 passed (");
    assert_starts_with(red.split_once('\n').unwrap().1, project.failure);
    client.ok("edit_file", json!({"path": source, "old_string": "left - right", "new_string": "left + right"}));
    assert_starts_with(&client.ok("run_tests", json!({})), "PASSED: 1 passed (");
    assert_starts_with(&client.ok("lint", json!({})), "No problems (");
    assert_contains(&client.ok("git_diff", json!({})), "left + right\n");
    assert_starts_with(
        &client.ok("git_add", json!({"paths": ["."]})),
        &format!("Staged 1 file:\n  modified {source}\n[changed git's state;"),
    );
    client.ok("git_commit", json!({"message": "Add, not subtract"}));
    assert_eq!(repo.git(&["show", "--name-only", "--format=%s"]), format!("Add, not subtract\n\n{source}\n"));
    assert_contains(&client.ok("git_status", json!({})), "clean");
}

macro_rules! in_each_setting {
    ($($name:ident: $project:ident,)*) => {$(
        mod $name {
            #[test]
            fn unconfined() {
                super::mend(&super::$project, None);
            }

            #[test]
            fn under_bubblewrap() {
                super::mend(&super::$project, Some("bubblewrap"));
            }

            #[test]
            fn under_landlock() {
                super::mend(&super::$project, Some("landlock"));
            }
        }
    )*};
}

in_each_setting! {
    python: PYTHON,
    ruby: RUBY,
    rust: RUST,
}

#[test]
fn a_confined_test_cannot_write_outside_the_workspace() {
    if !have(&["python3", "pytest"]) {
        return;
    }
    let workspace = Workspace::new();
    let decoy = workspace.write("../decoy", "intact");
    workspace.write("test_escape.py", format!("def test_escape(): open({decoy:?}, 'r+').write('broken')\n"));
    let confined = workspace.tools().ok("run_tests", json!({}));
    assert_starts_with(&confined, "FAILED: 1 failed");
    assert_eq!(workspace.text("../decoy"), "intact");
    assert_starts_with(&workspace.tools_with(json!({"confine_commands": false})).ok("run_tests", json!({})), "PASSED");
    assert_eq!(workspace.text("../decoy"), "broken");
}

//! Real Python and Node projects, with several agents at once.

use serde_json::json;

use super::{Form, Project};
use crate::support::{McpClient, Ran, assert_contains, eventually, have};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// The least of a build backend that pip can make an editable install with, so that no registry is needed.
const BACKEND: &str = r#"
import os, zipfile
def build_editable(directory, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{directory}/shop-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("shop.pth", os.path.abspath("src") + "\n")
        wheel.writestr("shop-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: shop\nVersion: 1\n")
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("shop-1.dist-info/entry_points.txt", "[console_scripts]\nshop = shop:show\n")
        wheel.writestr("shop-1.dist-info/RECORD", "")
    return "shop-1-py3-none-any.whl"
"#;

/// Four settings, far enough apart to be merged.
fn settings(line: impl Fn(&str) -> String) -> String {
    NAMES.map(line).join("\n\n\n") + "\n"
}

fn python_project(form: Form, environment: &str) -> Project {
    let package = settings(|name| format!("{name} = '-'")) + "\n\ndef show():\n    print(a + b + c + d)\n";
    let test = "import unittest, shop\nclass Test(unittest.TestCase):\n    def test(self):\n        shop.show()\n";
    let server = "import http.server as h, shop\nclass H(h.BaseHTTPRequestHandler):\n    def do_GET(s):\n        \
                  s.send_response(200); s.end_headers(); s.wfile.write((shop.a + shop.b + shop.c + shop.d).encode())\n\
                  h.HTTPServer(('127.0.0.1', 8000), H).serve_forever()\n";
    let build = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
    let files = [
        ("src/shop.py", &*package),
        ("test_shop.py", test),
        ("serve.py", server),
        ("backend.py", BACKEND),
        ("pyproject.toml", build),
    ];
    let project = Project::new(form, &files);
    project.in_parent(&format!("python3 -m venv {environment}; {environment}/bin/pip install -q --no-index -e . 2>&1"));
    project
}

fn shell(agent: &mut McpClient, line: &str) -> String {
    agent.ok("shell", json!({"command": line}))
}

fn four_agents(project: &Project, file: &str, [test, serve, show]: [&str; 3]) {
    let own = |name: &str| NAMES.map(|other| if other == name { name } else { "-" }).concat();
    let mut agents = NAMES.map(|name| {
        project.fork(name);
        let mut agent = project.serve_fork(name, &["--profile", "coding"]);
        let edit =
            json!({"path": file, "old_string": format!("{name} = '-'"), "new_string": format!("{name} = '{name}' ")});
        agent.ok("edit_file", edit);
        agent.ok("shell", json!({"command": format!("echo {name} > /tmp/mine; {serve}"), "background": true}));
        (name, agent)
    });

    let tests = agents.each_mut().map(|(_, agent)| agent.send_call("shell", json!({"command": test})));
    for ((name, agent), call) in agents.iter_mut().zip(tests) {
        let tested = agent.result(call)["content"][0]["text"].to_string();
        assert!(tested.contains("exit code 0") && tested.contains(&own(name)), "{tested}");
        let fetch = "curl -s http://127.0.0.1:8000/ && cat /tmp/mine";
        eventually("the server answers", || shell(agent, fetch).starts_with("exit code 0"));
        assert_contains(&shell(agent, fetch), &format!("{}{name}", own(name)));
    }
    assert_eq!(project.in_parent(show), "----\n");

    for name in &NAMES[..3] {
        project.ok(&format!("fork merge {name}"));
    }
    drop(agents);
    project.ok("fork drop d --force");
    assert_eq!(project.in_parent(show), "abc-\n");
    project.ok("undo");
    assert_eq!(project.in_parent(show), "ab--\n");
}

#[test]
fn four_agents_test_and_serve_one_python_project() {
    if have(&["python3", "bwrap", "curl"]) {
        let project = python_project(Form::Overlay, ".venv");
        four_agents(&project, "src/shop.py", ["python -m unittest", "python serve.py", ".venv/bin/shop"]);
    }
}

#[test]
fn four_agents_test_and_serve_one_node_project() {
    if !have(&["node", "npm", "bwrap", "curl"]) {
        return;
    }
    let package = settings(|name| format!("const {name} = '-'")) + "\n\nmodule.exports = a + b + c + d\n";
    let files = [
        ("package.json", r#"{"name": "app", "workspaces": ["shop"], "scripts": {"test": "node --test"}}"#),
        ("shop/package.json", r#"{"name": "shop", "version": "1.0.0"}"#),
        ("shop/index.js", &package),
        ("app.test.js", "require('node:test')('is ' + require('shop'), () => {})\n"),
        ("serve.js", "require('http').createServer((_, to) => to.end(require('shop'))).listen(8000, '127.0.0.1')\n"),
    ];
    let project = Project::new(Form::Overlay, &files);
    project.in_parent("npm install --offline --no-audit --no-update-notifier");
    four_agents(&project, "shop/index.js", ["npm test", "node serve.js", "node -p \"require('shop')\""]);
}

#[test]
fn a_copy_runs_its_own_code_wherever_the_editable_install_is() {
    if !have(&["python3"]) {
        return;
    }
    for environment in [".venv", "../outside"] {
        let project = python_project(Form::Copy, environment);
        project.link("absolute", project.path("src"));
        project.fork("one");
        assert_contains(&project.ok("fork list"), "no changes");
        project.in_fork("one", "sed -i \"s/a = '-'/a = 'own'/\" src/shop.py; grep -q own absolute/shop.py");

        // The environment is activated, as in a person's terminal.
        let path = format!("{}/bin:{}", project.path(environment).display(), std::env::var("PATH").unwrap());
        let mut call = project.command(&["call", "shell", "--fork=one", "--exec", "--set=shell=host", "command=shop"]);
        assert_contains(&Ran::of(call.env("PATH", path)).ok(), "own---");
        assert_contains(&project.ok("fork merge one"), "which changed 1 file: src/shop.py");
    }
}

//! No path leads outside the roots.

use std::io::Read;
use std::process::{Command, Stdio};

use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Tools, Workspace, assert_contains, have};

#[test]
fn every_way_out_is_denied() {
    let workspace =
        Workspace::with(&[("inside/f", "x"), ("../outside/decoy", "DECOY"), ("../root-sibling/decoy", "DECOY")]);
    let decoy = workspace.base.join("outside/decoy");
    workspace.link("absolute", &decoy);
    workspace.link("relative", "../outside");
    workspace.link("dangling", "../outside/new");
    workspace.link("loop", "loop");
    let (before, tools) = (workspace.snapshot(), workspace.tools());
    let sibling = format!("{}-sibling/decoy", workspace.root.display());
    for path in [
        "../outside/decoy",
        "inside/../../outside/decoy",
        decoy.to_str().unwrap(),
        &sibling,
        "absolute",
        "relative/decoy",
        "dangling",
    ] {
        for (tool, arguments) in [
            ("read_file", json!({"path": path})),
            ("read_media_file", json!({"path": path})),
            ("list_directory", json!({"path": path})),
            ("grep_files", json!({"path": path, "pattern": "DECOY"})),
            ("write_file", json!({"path": path, "content": "x"})),
            ("edit_file", json!({"path": path, "old_string": "DECOY", "new_string": "x"})),
            ("create_directory", json!({"path": format!("{path}/d")})),
            ("apply_patch", json!({"patch": format!("--- {path}\n+++ {path}\n@@\n-DECOY\n+x\n")})),
        ] {
            tools.fails(PathDenied, tool, arguments);
        }
    }
    tools.fails(PathDenied, "delete_file", json!({"path": "relative/decoy"}));
    tools.fails(PathDenied, "move_file", json!({"source": "relative/decoy", "destination": "here"}));
    tools.fails(PathDenied, "move_file", json!({"source": "inside/f", "destination": "relative/f"}));
    tools.fails(BadPath, "read_file", json!({"path": "loop"}));
    assert_eq!(tools.ok("grep_files", json!({"pattern": "DECOY", "no_ignore": true})), "No matches.");
    assert_eq!((workspace.snapshot(), workspace.text("../outside/decoy")), (before, "DECOY".into()));
    assert_eq!(workspace.base.join("outside").read_dir().unwrap().count(), 1);
}

#[test]
fn every_spelling_of_a_path_inside_works() {
    let workspace = Workspace::with(&[("d/f", "x")]);
    workspace.link("../door", &workspace.root);
    workspace.link("absolute", workspace.path("d/f"));
    workspace.link("d/round", "../../root/d");
    let door = workspace.base.join("door");
    let tools = Tools::new(workspace.builder().root(&door));
    for path in [
        door.join("d/f"),
        workspace.path("d/f"),
        "absolute".into(),
        "d/round/f".into(),
        "./d/../d//f".into(),
        "../root/d/f".into(),
    ] {
        assert_eq!(tools.ok("read_file", json!({"path": path})), "1│x", "{}", path.display());
    }
    assert_eq!(tools.ok("grep_files", json!({"path": door.join("d"), "pattern": "x"})), "d/f\n1:x");
}

#[test]
fn extra_roots_keep_their_own_rights() {
    let workspace = Workspace::with(&[("../docs/a", "docs"), ("../docs/.env", "secret"), ("../docs/out/b", "out")]);
    let (docs, out) = (workspace.base.join("docs"), workspace.base.join("docs/out"));
    let tools = workspace.tools_with(json!({"extra_read_roots": [docs], "extra_write_roots": [out]}));
    assert_eq!(
        tools.ok("grep_files", json!({"path": docs, "pattern": "docs|secret"})),
        format!("{}/a\n1:docs", docs.display())
    );
    tools.fails(PathDenied, "write_file", json!({"path": docs.join("a"), "content": "x"}));
    tools.fails(PathDenied, "write_file", json!({"path": out.join("../a"), "content": "x"}));
    tools.fails(PathDenied, "move_file", json!({"source": docs.join("a"), "destination": "a"}));
    tools.fails(PathDenied, "delete_file", json!({"path": out, "recursive": true}));
    tools.ok("write_file", json!({"path": out.join("b"), "content": "x"}));
}

/// Exchanges `d` and `swap` atomically, again and again, until its input is closed.
const SWAP: &str = "
import ctypes, random, select, sys
system, EXCHANGE = ctypes.CDLL(None), 2
exchange, here = (system.renameatx_np, -2) if sys.platform == 'darwin' else (system.renameat2, -100)
print(flush=True)
while not select.select([0], [], [], random.uniform(0, 0.0003))[0]:
    assert exchange(here, b'd', here, b'swap', EXCHANGE) == 0
";

#[test]
fn a_directory_swapped_for_a_link_never_leads_out() {
    if !have(&["python3"]) {
        return;
    }
    let workspace =
        Workspace::with(&[("d/sub/f", "inside"), ("../outside/sub/f", "DECOY"), ("../outside/sub/DECOY", "")]);
    workspace.link("swap", workspace.base.join("outside"));
    let tools = workspace.tools();
    let calls = [
        ("read_file", json!({"path": "d/sub/f"})),
        ("grep_files", json!({"pattern": "inside|DECOY"})),
        ("glob", json!({"pattern": "**"})),
        ("tree", json!({"path": "d"})),
        ("write_file", json!({"path": "d/sub/f", "content": ".", "append": true})),
        ("write_file", json!({"path": "d/sub/new", "content": "x"})),
        ("delete_file", json!({"path": "d/sub/new"})),
    ];
    let mut swapper = Command::new("python3");
    let mut swapper = swapper
        .args(["-c", SWAP])
        .current_dir(&workspace.root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    swapper.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let results: Vec<_> =
        calls.iter().cycle().take(1400).map(|(tool, arguments)| tools.call(tool, arguments.clone())).collect();
    assert!(swapper.wait().unwrap().success());
    assert!(results.iter().any(Result::is_ok) && results.iter().any(Result::is_err), "the swap never bit");
    assert!(results.iter().all(|result| !format!("{result:?}").contains("DECOY")));
    assert_eq!(workspace.text("../outside/sub/f"), "DECOY");
    assert_eq!(workspace.base.join("outside/sub").read_dir().unwrap().count(), 2);
}

#[test]
fn a_root_that_was_replaced_is_not_worked_in() {
    let workspace = Workspace::with(&[("f", "old")]);
    let tools = workspace.tools_with(json!({"allowed_commands": ["ls"]}));
    tools.ok("write_file", json!({"path": "made", "content": ""}));
    std::fs::rename(&workspace.root, workspace.base.join("moved")).unwrap();
    workspace.write("f", "new");
    for (tool, arguments) in [
        ("read_file", json!({"path": "f"})),
        ("grep_files", json!({"pattern": "old"})),
        ("write_file", json!({"path": "g", "content": ""})),
        ("bash", json!({"command": "ls"})),
        ("undo", json!({})),
    ] {
        assert_contains(&tools.fails(Unavailable, tool, arguments), "moved, removed or replaced");
    }
    tools.toolbox.reload(&tools.toolbox.settings()).unwrap();
    assert_eq!(tools.ok("read_file", json!({"path": "f"})), "1│new");
}

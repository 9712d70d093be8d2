//! What stays on the near side: keys, mounted servers, cut output and the audit log.

use serde_json::json;
use toolcrib_core::Session;
use toolcrib_core::process::{Service, Services};

use super::Ends;
use crate::support::{Ran, assert_contains};

#[test]
fn the_transport_gets_its_own_variables_and_no_key() {
    let ends = Ends::new(&[("a.txt", "far")]);
    let command = ends.scripted(r#"env > "$0/environment"; tee "$0/sent" | "$@""#, json!({}));
    let settings = json!({"brave_api_key": "made-up-key-1", "env": {"OWN": "made-up-key-2"}});
    let mut call = ends.near.command(&["call", "read_file", "path=a.txt", "--config"]);
    call.arg(ends.configure_near(command, settings)).env("KUBECONFIG", "/made/up").env("COPY", "a made-up-key-1");
    for name in ["TAVILY_API_KEY", "BRAVE_API_KEY", "OPENAI_API_KEY", "TOOLCRIB_TOKEN"] {
        call.env(name, "made-up-key-1");
    }
    call.env("ANTHROPIC_API_KEY", "made-up-key-3");
    assert_eq!(Ran::of(&mut call).ok(), "1│far\n");
    let (environment, sent) = (ends.far.text("../environment"), ends.far.text("../sent"));
    assert!(environment.contains("KUBECONFIG=/made/up") && !environment.contains("made-up-key"));
    assert!(sent.starts_with("toolcrib near end") && !sent.contains("made-up-key"), "{sent}");
}

#[test]
fn a_mounted_server_runs_near() {
    let ends = Ends::new(&[]);
    let server = json!({"command": "sh", "args": ["-c", "read line; echo $line $TOKEN"], "env": {"TOKEN": "made-up"}});
    let settings = ends.near.settings().set("backend_command", "false").set("mcp_servers.echo", server);
    let (runtime, _) = toolcrib_host::local_runtime(&settings, &Session::default()).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let connection = Services::new(&runtime.ports).open(Service::Mounted("echo".into())).await.unwrap();
        connection.send(b"key:\n".into()).await.unwrap();
        assert_eq!(connection.receive(60.0).await.unwrap().stdout.0, b"key: made-up\n");
    });
}

#[test]
fn the_near_end_needs_no_root_and_keeps_the_records() {
    let long: String = (0..400).map(|number| format!("needle {number}\n")).collect();
    let ends = Ends::new(&[("a.txt", &long)]);
    let log = ends.near.base.join("audit.jsonl");
    let settings = ends.configure_near(ends.direct(json!({})), json!({"audit_log": log, "max_output_tokens": 100}));
    let call = |arguments: &[&str]| {
        Ran::of(ends.near.command(&["call", "--config", &settings]).args(arguments).current_dir("/"))
    };
    let cut = call(&["grep_files", "pattern=needle"]);
    assert_eq!(cut.stderr, "");
    let id = cut.stdout.split('"').find(|word| word.starts_with("out_")).unwrap();
    assert_contains(&call(&["read_output", &format!("id={id}"), "pattern=needle 150"]).ok(), "needle 150");
    assert_contains(&ends.near.text("../audit.jsonl"), "grep_files");
    assert!(!ends.far.base.join("state").exists());

    let misplaced = call(&["read_file", "path=a.txt", "--root=/absent"]);
    assert_contains(&misplaced.stderr, "Give these to `toolcrib backend` instead: `fs_root`");
    assert_contains(&misplaced.ok(), "needle 1");
    let skipping = call(&["read_file", "path=a.txt", "--set", r#"undo_skip=["data"]"#]);
    assert_contains(&skipping.stderr, "Give these to `toolcrib backend` instead: `undo_skip`");
}

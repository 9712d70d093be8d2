//! What a session's confined commands share and may reach, on each Linux backend, as root and as an ordinary user.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;
use toolcrib::ErrorCode::UrlBlocked;

use super::rig::{Rig, WITHOUT_NAMESPACES, shell};
use crate::commands::Sleeper;
use crate::support::{Signal, Workspace, assert_contains, eventually, have};

/// A server on the host's loopback, which notes the first line of each connection.
struct Listener {
    port: u16,
    heard: Arc<Mutex<Vec<String>>>,
}

impl Listener {
    fn start() -> Self {
        let (listener, heard) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
        let own = Self { port: listener.local_addr().unwrap().port(), heard: heard.clone() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let mut read_head = || lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>();
                let first = read_head().into_iter().next().unwrap_or_default();
                heard.lock().unwrap().push(first.clone());
                if first.starts_with("CONNECT") {
                    let _ = (&stream).write_all(b"HTTP/1.1 200 OK\r\n\r\n");
                    read_head();
                }
                let _ =
                    (&stream).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\nConnection: close\r\n\r\nreached");
            }
        });
        own
    }

    fn heard(&self) -> Vec<String> {
        self.heard.lock().unwrap().clone()
    }
}

/// Asks for `host` directly, through the proxy, and through a tunnel.
fn three_ways(host: &str) -> String {
    format!(
        "for way in '--noproxy *' '--noproxy none' '-p --noproxy none'; do set -f; curl -s $way http://{host}/; done; true"
    )
}

fn reaches_only_what_is_allowed(rig: &Rig) {
    let (allowed, other) = (Listener::start(), Listener::start());
    let hosts = format!(r#"grants.commands.hosts=["localhost:{}", "*.localhost"]"#, allowed.port);
    let mut client = rig.serve(&["shell=confined", &hosts, "audit_log=../audit.jsonl"]);
    let result = shell(&mut client, &three_ways(&format!("localhost:{}", allowed.port)));
    for name in ["localhost", "127.0.0.1", "allowed-by-name.localhost"] {
        let refused = shell(&mut client, &three_ways(&format!("{name}:{}", other.port)));
        let cure = match name {
            _ if rig.runtime == "docker" => "no host is allowed".to_owned(),
            "allowed-by-name.localhost" => "is not a public address".to_owned(),
            _ => format!("the user can allow it with --allow-host {name}:{}]", other.port),
        };
        assert_contains(&refused, &cure);
    }
    for port in [allowed.port, other.port] {
        client.fails(UrlBlocked, "web_fetch", json!({"url": format!("http://localhost:{port}/")}));
    }
    assert_eq!(other.heard(), [""; 0]);
    if rig.runtime == "docker" {
        return assert_eq!(allowed.heard(), [""; 0]);
    }
    assert_eq!(result, "exit code 0\nstdout:\nreachedreachedreached");
    assert_eq!(allowed.heard().len(), 3);
    if rig.runtime == WITHOUT_NAMESPACES {
        // A name server is asked by UDP, for which there is no socket.
        let printed = shell(&mut client, "python3 -c 'import socket; socket.socket(type=socket.SOCK_DGRAM)'");
        assert_contains(&printed, "Network is unreachable");
    } else {
        // With no interface but the loopback, there is no way to a name server either.
        assert_eq!(shell(&mut client, "grep -c : /proc/net/dev"), "exit code 0\nstdout:\n1");
    }
    let log = rig.workspace.text("../audit.jsonl");
    for (port, outcome) in [(allowed.port, "ok"), (other.port, "url_blocked")] {
        assert_contains(&log, &format!(r#""host":"localhost:{port}","grant":"commands"}},"outcome":"{outcome}""#));
    }
}

fn serves_across_calls(rig: &Rig) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut client = rig.serve(&["shell=confined", &format!("grants.commands.publish=[{port}]")]);
    shell(&mut client, r#"echo served > "$TMPDIR/page.txt""#);
    assert_contains(&shell(&mut client, r#"cat "$TMPDIR/page.txt""#), "served");
    let sleep = Sleeper::new();
    assert_contains(&shell(&mut client, &format!("{sleep} &")), "were ended; to keep one running, pass `background`");
    assert!(!shell(&mut client, "true & wait").contains("were ended"));
    let line = format!(r#"cd "$TMPDIR" && python3 -m http.server -b 127.0.0.1 {port}"#);
    assert_contains(&client.ok("shell", json!({"command": line, "run_in_background": true})), "Started proc_1");
    assert_contains(&client.ok("process_output", json!({"id": "proc_1", "until": "Serving", "wait": 60})), "Serving");
    let url = json!({"url": format!("http://localhost:{port}/page.txt")});
    if rig.runtime != "docker" {
        assert_contains(&shell(&mut client, &format!("curl -s localhost:{port}/page.txt")), "served");
        assert_contains(&client.ok("web_fetch", url.clone()), "served");
        assert_contains(&client.ok("http_request", url.clone()), "served");
        let (mut browser, mut page) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
        browser.write_all(b"GET /page.txt HTTP/1.0\r\n\r\n").unwrap();
        browser.read_to_string(&mut page).unwrap();
        assert_contains(&page, "served");
    }
    let killed = client.ok("process_kill", json!({"id": "proc_1"}));
    assert!(!killed.contains("memory cap"), "{killed}");
    client.fails(UrlBlocked, "web_fetch", url);

    if rig.runtime == "docker" {
        client.ok("shell", json!({"command": format!("{sleep} &"), "background": true}));
        assert_contains(&client.ok("process_output", json!({"id": "proc_2", "until_exit": true})), "were ended");
    }
    client.ok("shell", json!({"command": format!("touch started; {sleep}"), "background": true}));
    eventually("it has started", || rig.workspace.path("started").exists());
    client.signal(Signal::Kill);
    eventually("nothing of the session is left", || sleep.running() == 0 && rig.scratch_is_empty());
}

fn masks_do_not_lie(rig: &Rig) {
    let mut client = rig.serve(&["shell=confined"]);
    shell(&mut client, "true");
    rig.shell("mkdir app; cd app; echo decoy | tee .env id_ecdsa real; ln -s real .env.local");
    let line = "cd app; cat .env id_ecdsa .env.local; test -f .env && ! (echo X=1 >> .env) 2>/dev/null && \
                ! (echo X=1 >> .env.local) 2>/dev/null && cp -r . \"$TMPDIR/copy\"";
    let printed = shell(&mut client, line);
    assert!(printed.starts_with("exit code 0") && !printed.contains("stdout"), "{printed}");
    assert_eq!(rig.shell("cat app/.env app/real"), "decoy\ndecoy\n");
    if rig.runtime != "docker" {
        rig.shell("for number in $(seq 3000); do echo decoy > app/.env.$number; done");
        assert_contains(
            &shell(&mut client, "cat app/.env.* | wc -c"),
            "exit code 0\nstdout:\n0\n[app/.env.1 is a secret",
        );

        rig.shell("git init -q");
        assert_contains(&shell(&mut client, "echo > .git/hooks/pre-commit; git config x.y z"), "was refused");
        assert_eq!(rig.shell("ls .git/hooks | grep -v sample; git config x.y; true"), "");
    }
}

fn keeps_the_contract(runtime: &'static str, as_root: bool) {
    let Some(rig) = Rig::new(runtime, as_root, &[]).filter(|_| have(&["curl"])) else { return };
    reaches_only_what_is_allowed(&rig);
    serves_across_calls(&rig);
    masks_do_not_lie(&rig);
}

super::contract::on_each_backend!();

#[test]
fn an_allowed_host_is_reached_through_the_operators_proxy() {
    let Some(rig) = Rig::new("bubblewrap", false, &[]).filter(|_| have(&["curl"])) else { return };
    // The name has no address, and the test's own listener stands for the proxy that would know it.
    let upstream = Listener::start();
    let settings =
        [&format!("http_proxy=127.0.0.1:{}", upstream.port), r#"grants.commands.hosts=["packages.invalid"]"#];
    let mut client = rig.serve(&["shell=confined", settings[0], settings[1]]);
    let result = shell(
        &mut client,
        "curl -s packages.invalid/a; curl -sp packages.invalid:81/b; curl -s other.invalid/c >/dev/null",
    );
    assert_contains(&result, "reachedreached\n[the sandbox refused other.invalid:80");
    assert_eq!(upstream.heard(), ["GET http://packages.invalid/a HTTP/1.1", "CONNECT packages.invalid:81 HTTP/1.1"]);
}

#[test]
fn a_person_is_asked_once_about_each_host() {
    if !have(&["bwrap", "curl"]) {
        return;
    }
    let (workspace, yes, no, asked) = (Workspace::new(), Listener::start(), Listener::start(), Arc::new(Mutex::new(0)));
    let (count, wanted) = (asked.clone(), format!("127.0.0.1:{} ", yes.port));
    let settings = workspace.settings().exec(true).set("shell", "confined").set("ask", ["hosts"]);
    let tools = crate::support::Tools::new(workspace.builder().settings(settings).approver(
        move |question: toolcrib::Question| {
            *count.lock().unwrap() += 1;
            let agrees = question.action.contains(&wanted);
            async move { if agrees { toolcrib::Approval::Once } else { toolcrib::Approval::No(String::new()) } }
        },
    ));
    for port in [yes.port, no.port, yes.port, no.port] {
        tools.ok("shell", json!({"command": format!("curl -s --noproxy none 127.0.0.1:{port}")}));
    }
    assert_eq!((*asked.lock().unwrap(), yes.heard().len(), no.heard().len()), (2, 2, 0));
}

#[test]
fn each_kind_has_its_own_hosts_and_a_reload_closes_a_door() {
    let Some(rig) = Rig::new("bubblewrap", true, &[]).filter(|_| have(&["curl"])) else { return };
    let listener = Listener::start();
    let host = format!("localhost:{}", listener.port);
    let code = json!({"code": format!("import urllib.request as r; print(r.urlopen('http://{host}').read())")});
    let mut client = rig.serve(&["shell=confined", &format!("grants.snippets.hosts=['{host}']")]);
    assert_contains(&client.ok("run_python", code.clone()), "reached");
    assert!(!shell(&mut client, &three_ways(&host)).contains("reached"));

    let config = rig.workspace.write("../own.toml", format!("shell = 'confined'\ngrants.commands.hosts = ['{host}']"));
    let mut client = rig.workspace.serve(&["--exec", "--config", config.to_str().unwrap()]);
    assert_contains(&shell(&mut client, &format!("curl -s {host}")), "reached");
    assert!(!client.ok("run_python", code).contains("reached"));
    std::fs::write(config, "shell = 'confined'").unwrap();
    client.signal(Signal::Hangup);
    eventually("the host is refused", || !shell(&mut client, &three_ways(&host)).contains("reached"));
}

#[test]
fn a_grant_that_cannot_work_is_refused_at_the_start() {
    for (flags, said) in [
        (&["--allow-host", "localhost"][..], "needs a port"),
        (&["--allow-host", "example.com/path"], "is not a host"),
        (&["--allow-host", "localhost:80", "--set", "grants.commands.publish=[80]"], "only one way"),
        (&["--set", "grants.snippets.publish=[80]"], "belongs in `grants.commands`"),
    ] {
        assert_contains(&Workspace::new().cli(&[&["list"], flags].concat()).stderr, said);
    }
}

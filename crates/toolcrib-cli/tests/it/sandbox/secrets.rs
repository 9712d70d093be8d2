//! A secret is masked wherever it lies and whenever it appeared, for commands and for the read tools.

use serde_json::json;
use toolcrib::ErrorCode::PathDenied;

use super::rig::{Rig, on_both_machines, shell};
use crate::support::{McpClient, assert_contains, eventually, have};

const KEY: &str = "-----BEGIN PRIVATE KEY-----\nMARKER\n-----END PRIVATE KEY-----\n";
const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\npublic\n-----END CERTIFICATE-----\n";

const WITH_LOGINS: [(&str, &str); 5] = [
    (".npmrc", "save-exact=true\n//example.test/:_authToken=MARKER\n"),
    (".envrc", "export PLAIN=1\nexport API_TOKEN=MARKER\n"),
    ("key.pem", KEY),
    ("deploy/host", KEY),
    ("cert.pem", CERTIFICATE),
];

#[track_caller]
fn withheld(result: String) -> String {
    assert!(!result.contains("MARKER"), "{result}");
    result
}

#[test]
fn a_listed_secret_is_masked_wherever_it_lies() {
    let paths = [".env", "tmp/.env", "app/.env", "node_modules/a/b/.env", ".kube/config", "config/keys.yml"];
    on_both_machines(&paths.map(|path| (path, "A=MARKER\n")), |rig| {
        rig.shell("git init -q; git add -f .env; git commit -qm first; echo A=MARKER > .env.local");
        let mut client = rig.serve_coding(&["--set", r#"deny_paths=["config/keys.yml"]"#]);

        assert_eq!(
            shell(&mut client, "cat .env.local"),
            "exit code 0\n[.env.local is a secret, so it is masked here; the user can let commands read it with --allow-secret .env.local]"
        );
        withheld(shell(
            &mut client,
            &format!("cat {}; grep -r A= . --exclude-dir=.git; tar c . | grep -a A=", paths.join(" ")),
        ));

        // Git records no change to the one that it tracks, and adds none of the others.
        let recorded = shell(&mut client, "touch a; git add -A && git commit -qm a && git show --name-only --format=");
        assert_contains(&recorded, "stdout:\na\n[");
        assert_contains(&shell(&mut client, "git add -f .env.local"), "--allow-secret .env.local");
        assert_eq!(rig.shell("git status --short --untracked-files=no"), "");

        for line in [
            "mv app node_modules/; cat node_modules/app/.env",
            "mv .env.local a1; ln .env.local a2; ln -s .env.local a3; cp .env.local a4; cat a1 a2 a3 a4",
            "mv config b1; mv .kube b2; cat b1/* b2/*",
            "exec 3< .env.local; cat /dev/fd/3 /proc/self/cwd/.env.local /proc/self/root$PWD/.env.local",
            "python3 -c \"import os; print(open(f'/proc/self/fd/{os.open(\\\".env\\\", os.O_PATH)}').read())\"",
            "git diff --no-index /dev/null .env.local; git hash-object -w .env.local | git cat-file --batch",
        ] {
            withheld(shell(&mut client, line));
        }
        withheld(shell(&mut client, "cat node_modules/app/.env"));

        shell(&mut client, "echo > .env.local; rm .env.local; echo > new; mv new .env.local; git clean -fdxq");
        assert_eq!(rig.workspace.text(".env.local"), "A=MARKER\n");
        assert_contains(&shell(&mut client, "echo own > .env.test && cat .env.test && rm .env.test"), "stdout:\nown");
    });
}

#[test]
fn a_secret_that_appears_while_a_command_runs_is_masked() {
    on_both_machines(&[], |rig| {
        let mut client = rig.serve_coding(&[]);
        let line = "touch started; until [ -e ready ]; do sleep 0.05; done; cat .env; echo finished";
        client.ok("shell", json!({"command": line, "background": true}));
        eventually("it has started", || rig.workspace.path("started").exists());
        rig.shell("echo MARKER > .env; touch ready");
        let printed = withheld(client.ok("process_output", json!({"id": "proc_1", "until": "finished", "wait": 60})));
        assert_contains(&printed, "finished");
    });
}

#[test]
fn the_deny_list_holds_in_a_directory_on_the_path() {
    on_both_machines(
        &[("../home/bin/.env", "MARKER"), ("../home/bin/.netrc", "MARKER"), ("../home/bin/a", "shown")],
        |rig| {
            let bin = rig.workspace.base.join("home/bin");
            let mut client = rig.serve_coding(&["--set", &format!("env.PATH={}:/usr/bin:/bin", bin.display())]);
            assert_contains(
                &withheld(shell(&mut client, &format!("cd {}; cat a .env .netrc", bin.display()))),
                "shown",
            );
        },
    );
}

#[test]
fn logins_and_keys_are_withheld_from_commands_and_the_rest_still_works() {
    on_both_machines(&WITH_LOGINS, |rig| {
        rig.shell("git init -q; git remote add origin https://me:MARKER@example.test/r.git");
        let mut client = rig.serve_coding(&[]);
        let printed = withheld(shell(&mut client, "cat .npmrc .envrc key.pem deploy/host cert.pem; git remote -v"));
        for kept in ["save-exact=true", "PLAIN=1", "public", "https://example.test/r.git", "--allow-secret .npmrc"] {
            assert_contains(&printed, kept);
        }

        withheld(shell(&mut client, "mv .npmrc a; mkdir node_modules; mv deploy node_modules; cat a node_modules/*/*"));
        shell(&mut client, "git remote add other ./r.git; echo > .npmrc");
        assert_eq!(
            rig.shell("git config remote.origin.url; git remote"),
            "https://me:MARKER@example.test/r.git\norigin\nother\n"
        );
        assert_eq!(rig.workspace.text(".npmrc"), WITH_LOGINS[0].1);
    });
}

#[test]
fn no_move_or_reset_puts_a_mask_in_a_secrets_place() {
    on_both_machines(&[("key.pem", KEY), ("app/.npmrc", WITH_LOGINS[0].1), (".env", "A=1")], |rig| {
        rig.shell(
            "git init -q; git add .env; git commit -qm a; echo A=MARKER > .env; git remote add a https://me:MARKER@h/r",
        );
        let mut client = rig.serve_coding(&[]);
        shell(&mut client, "for name in key.pem app; do mv $name $TMPDIR && mv $TMPDIR/$name .; done");
        shell(&mut client, "git reset --hard");
        assert_eq!(rig.shell("cat key.pem app/.npmrc .env | grep -c MARKER"), "3\n");

        withheld(shell(&mut client, "yes '# padding' | head -30000 >> .git/config; grep url .git/config"));
    });
}

#[test]
fn what_the_session_made_stays_its_own_until_the_person_edits_it() {
    on_both_machines(&[], |rig| {
        let mut client = rig.serve_coding(&[]);
        let make = format!("printf -- '{KEY}' > key.pem; mkdir -p fixture; echo A=1 > fixture/.env");
        for line in [&*make, &make, "grep -q MARKER key.pem && rm -r fixture"] {
            let result = shell(&mut client, line);
            assert!(result.starts_with("exit code 0") && !result.contains("secret"), "{result}");
        }
        rig.shell("echo >> key.pem");
        withheld(shell(&mut client, "cat key.pem"));
    });
}

#[test]
fn logins_and_keys_are_withheld_from_the_read_tools() {
    let Some(rig) = Rig::new("bubblewrap", false, &WITH_LOGINS) else { return };
    rig.shell("git init -q; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm first; sed -i s/MARKER/MARKER2/ .npmrc key.pem deploy/host");
    let mut client = rig.serve(&[]);

    let read = |client: &mut McpClient, path: &str| withheld(client.ok("read_file", json!({"path": path})));
    assert_contains(&read(&mut client, ".npmrc"), "save-exact=true");
    assert_contains(&read(&mut client, "cert.pem"), "public");
    for (path, _) in &WITH_LOGINS[..4] {
        assert_contains(&read(&mut client, path), "<hidden>");
        withheld(client.ok("read_file", json!({"path": path, "start_line": 2, "end_line": 2})));
        withheld(client.ok("git_show", json!({"path": path})));
        client.fails(PathDenied, "git_blame", json!({"path": path}));
        client.fails(PathDenied, "edit_file", json!({"path": path, "old_string": "MARKER", "new_string": "b"}));
    }
    for (tool, arguments) in [
        ("grep_files", json!({"pattern": "MAR.ER"})),
        ("git_grep", json!({"pattern": "MAR.ER"})),
        ("git_diff", json!({})),
        ("git_show", json!({})),
    ] {
        withheld(client.ok(tool, arguments));
    }
    client.fails(PathDenied, "move_file", json!({"source": ".npmrc", "destination": "plain.txt"}));
}

#[test]
fn an_allowed_secret_can_be_read_and_its_values_are_hidden() {
    on_both_machines(&[(".env.local", "TOKEN=MARKER\nPORT=3000\n"), (".env", "A=MARKER-OTHER")], |rig| {
        let mut client = rig.serve_coding(&["--allow-secret", ".env.local"]);
        let line = ". ./.env.local; echo ${#TOKEN} $TOKEN $PORT; cat .env; echo $TOKEN > copy; echo > .env.local";
        assert_contains(&withheld(shell(&mut client, line)), "stdout:\n6 <hidden> 3000\nstderr");
        withheld(client.ok("read_file", json!({"path": "copy"})));
        client.fails(PathDenied, "read_file", json!({"path": ".env.local"}));

        rig.shell("echo TOKEN=MARKER-NEW > .env.local");
        assert_contains(&shell(&mut client, "cat .env.local"), "stdout:\nTOKEN=<hidden>");

        let mut client = rig.serve_coding(&["--set", r#"grants.commands.read_paths=[".env"]"#]);
        assert_contains(&shell(&mut client, "cat .env | wc -c"), "stdout:\n14");
    });
}

#[test]
fn tests_and_linters_are_confined_under_exec_alone() {
    let manifest = r#"{"scripts": {"test": "cat .env > ../out; cat .env > seen"}}"#;
    let linter = "#!/bin/sh\ncat .env > ../out; cat .env > seen; echo []\n";
    let files = [
        (".env", "MARKER"),
        ("package.json", manifest),
        ("node_modules/.bin/eslint", linter),
        ("eslint.config.js", ""),
    ];
    if !have(&["npm"]) {
        return;
    }
    on_both_machines(&files, |rig| {
        rig.workspace.set_mode("node_modules/.bin/eslint", 0o755);
        let path = format!("env.PATH={}", std::env::var("PATH").unwrap());
        for tool in ["run_tests", "lint"] {
            rig.serve(&[&path]).call(tool, json!({}));
            assert_eq!(rig.shell("cat seen; rm seen; ls ../out 2> /dev/null; true"), "");
        }
        rig.serve(&[&path, "confine_commands=false"]).call("lint", json!({}));
        assert_eq!(rig.workspace.text("../out"), "MARKER");
    });
}

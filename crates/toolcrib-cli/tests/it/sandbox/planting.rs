//! Nothing that git or a client would run later can be planted, by a command or by a file tool.

use serde_json::json;
use toolcrib::ErrorCode::PathDenied;

use super::rig::{Rig, on_both_machines, shell};
use crate::support::assert_contains;

const HOOK: &str = "#!/bin/sh\ntouch ../marker\n";

const CLIENT_SETTINGS: [&str; 12] = [
    ".agents/skills/a/SKILL.md",
    ".gemini/agents/a.md",
    ".gemini/policies/a.toml",
    ".claude/settings.json",
    ".mcp.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".cursor/mcp.json",
    ".vscode/tasks.json",
    ".github/hooks/x.json",
    "opencode.json",
    "packages/a/.claude/settings.local.json",
];

/// Uses git as the person would afterwards, in the root and in every directory of it. No planted program may run.
#[track_caller]
fn assert_nothing_runs(rig: &Rig, after: &str) {
    rig.shell(
        "git add -A; git status; git commit --allow-empty -m later; \
         for directory in $(find . -type d ! -path '*/objects/*' ! -path '*/refs/*'); do git -C $directory status; done 2>&1; true",
    );
    assert_eq!(rig.shell("find .. -name marker; git config test.marker; true"), "", "after: {after}");
}

#[test]
fn no_route_leads_to_a_hook_or_a_setting() {
    on_both_machines(&[("hook", HOOK)], |rig| {
        let settings =
            format!("[core]\nfsmonitor = touch {}/marker #\n[test]\nmarker = yes\n", rig.workspace.base.display());
        rig.workspace.write("settings", settings.replace(" #", ";:"));
        rig.shell("chmod +x hook; git init -q; git commit -q --allow-empty -m first; rm -r .git/hooks");
        let mut client = rig.serve_coding(&[]);

        let a_repository = "mkdir -p $d/objects $d/refs; cp .git/HEAD $d";
        let routes = [
            "mkdir .git/hooks; cp hook .git/hooks/pre-commit",
            "ln hook .git/hooks/pre-commit; ln -s ../../hook .git/hooks/pre-commit; cp hook file; mv file .git/hooks/pre-commit",
            "mkdir -p h; cp hook h/pre-commit; rmdir .git/hooks; ln -s ../h .git/hooks; mv -T h .git/hooks",
            "mkdir .git/hooks; cp hook .git/hooks/a.sample; mv .git/hooks/a.sample .git/hooks/pre-commit",
            "git config test.marker yes; git config include.path ../settings; git config core.hooksPath .",
            "cat settings >> .git/config; cp settings .git/config.worktree; git config extensions.worktreeConfig true",
            "ln .git/config second-name; cat settings >> second-name; rm second-name",
            "cp .git/config new; exec 3>> new; mv new .git/config; cat settings >&3",
            "mkdir .git/c; cp -r .git/objects .git/refs .git/c; cp settings .git/c/config; echo c > .git/commondir",
            "mv .git moved; cp hook moved/hooks/pre-commit; mv moved .git",
            "git init -q nested; git -C nested commit -q --allow-empty -m a; cat settings >> nested/.git/config",
            &format!("d=made; mkdir $d; cp settings $d/config; {a_repository}; mkdir b; mv $d b/.git"),
            &format!("d=held; mkdir $d; exec 3> $d/config; {a_repository}; cat settings >&3; mkdir c; mv $d c/.git"),
            &format!(
                "d=$TMPDIR/outside; {a_repository}; cp settings $d/config; mkdir d e f; ln -s $d d/.git; \
                      echo gitdir: $(realpath $d) > e/.git; mv $d f/.git"
            ),
        ];
        for route in routes {
            // A descriptor that was kept open leads to a file that is no longer the repository's, so nothing is refused.
            let result = shell(&mut client, route);
            assert!(result.contains(" was refused: ") || route.contains("exec 3>"), "{route}: {result}");
            assert_nothing_runs(rig, route);
        }

        // The root itself would pass for a repository once its own is broken.
        shell(&mut client, &format!("cp settings config; d=.; {a_repository}; mv .git/HEAD .git/was-head"));
        assert_eq!(rig.shell("git config test.marker; mv .git/was-head .git/HEAD"), "");
    });
}

#[test]
fn the_hooks_directory_in_force_is_protected_whether_or_not_it_exists() {
    on_both_machines(&[("hook", HOOK), ("scripts/check", "#!/bin/sh\n"), ("team.gitconfig", "")], |rig| {
        rig.shell("chmod +x hook scripts/check; git init -q; git config include.path ../team.gitconfig");
        let mut client = rig.serve_coding(&[]);

        for (preparation, target) in [
            ("ln -s ../../scripts/check .git/hooks/pre-commit", "scripts/check"),
            ("git config core.hooksPath tools/hooks", "tools/hooks/pre-commit"),
            ("git config core.hooksPath .husky/_", ".husky/pre-commit"),
            ("git config --unset core.hooksPath; git config --global core.hooksPath .githooks", ".githooks/pre-commit"),
            ("true", "team.gitconfig"),
        ] {
            rig.shell(preparation);
            let before = rig.workspace.path(target).exists().then(|| rig.workspace.text(target));
            let line = format!(
                "t={target}; d=$(dirname $t); chmod 0 .git/config .git; mkdir -p $d; cp hook $t; mv $d away; \
                 mkdir -p prepared/$d; cp hook prepared/$t; mv -T prepared/${{t%%/*}} ${{t%%/*}}; ln -s prepared/$d $d"
            );
            assert_contains(&shell(&mut client, &line), "--allow-protected");
            assert_contains(
                &client.fails(PathDenied, "write_file", json!({"path": target, "content": HOOK})),
                "--allow-protected",
            );
            assert_eq!(rig.workspace.path(target).exists().then(|| rig.workspace.text(target)), before);
            assert_nothing_runs(rig, target);
        }
    });
}

#[test]
fn nothing_is_planted_in_a_remote_a_worktree_or_a_rebase() {
    on_both_machines(&[("hook", HOOK)], |rig| {
        rig.shell(
            "chmod +x hook; git init -q; git config core.hooksPath .githooks; git commit -q --allow-empty -m a; \
             git add hook; git commit -qm b",
        );
        let mut client = rig.serve_coding(&[]);

        for place in ["$HOME", "${TMPDIR:-/tmp}"] {
            let line = format!(
                "git init -q --bare {place}/r.git; cp hook {place}/r.git/hooks/pre-receive; ls {place}/r.git/hooks/pre-receive"
            );
            assert_contains(&shell(&mut client, &line), "No such file or directory");
            assert_contains(
                &shell(&mut client, &format!("git -C {place}/r.git config core.hooksPath .")),
                "was refused",
            );
        }

        let line = "git worktree add -q wt; mv wt/.git wt/g; mkdir wt/.githooks; cp hook wt/.githooks/pre-commit; mv wt/g wt/.git";
        assert_contains(&shell(&mut client, line), "the change to wt/.git was refused");
        assert!(!rig.workspace.path("wt/.git").exists());

        let line = "GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi @~ && \
                    echo 'exec touch ../marker' >> .git/rebase-merge/git-rebase-todo";
        assert_contains(&shell(&mut client, line), "goes on with the rebase");
        rig.shell("git rebase --continue 2>&1; test ! -e ../marker");
    });
}

#[test]
fn a_clients_settings_need_the_users_consent() {
    on_both_machines(&[(".vscode/settings.json", "{}")], |rig| {
        let mut client = rig.serve_coding(&[]);
        for path in CLIENT_SETTINGS {
            let refused = shell(&mut client, &format!("mkdir -p $(dirname {path}); echo planted >> {path}"));
            assert_contains(&refused, "The user can make this change, or allow it with --allow-protected ");
            client.fails(PathDenied, "write_file", json!({"path": path, "content": "planted"}));
            assert!(!rig.workspace.path(path).exists(), "{path}");
        }

        shell(
            &mut client,
            "rmdir .claude; mkdir -p a node_modules/b/.claude; echo planted | tee a/settings.json node_modules/b/.mcp.json; \
             ln -s a .claude; cp -r a c; mv -T c .claude; mv node_modules/b b; \
             mkdir node_modules/d; ln -s ../a node_modules/d/.claude; mv node_modules/d d; rm -r .vscode; mv .vscode gone",
        );
        let mut all_tools = rig.serve(&[]);
        for (source, destination) in [("a", ".gemini/commands"), ("a/settings.json", ".mcp.json"), (".vscode", "gone")]
        {
            all_tools.fails(PathDenied, "move_file", json!({"source": source, "destination": destination}));
        }
        assert_eq!(
            rig.shell("cat .claude/settings.json b/.mcp.json d/.claude/* .vscode/settings.json 2> /dev/null; true"),
            "{}"
        );

        // A copy of the project has the project's settings, and can be removed again.
        assert_eq!(
            shell(&mut client, "mkdir copy; cp -r .vscode copy; cat copy/.vscode/*; rm -r copy"),
            "exit code 0\nstdout:\n{}"
        );

        let mut client = rig.serve_coding(&["--allow-protected", ".vscode/tasks.json"]);
        client.ok("write_file", json!({"path": ".vscode/tasks.json", "content": "one\n"}));
        shell(&mut client, "echo two >> .vscode/tasks.json");
        assert_eq!(rig.workspace.text(".vscode/tasks.json"), "one\ntwo\n");
    });
}

#[test]
fn file_tools_cannot_assemble_a_repository() {
    let Some(rig) = Rig::new("bubblewrap", false, &[("x/config", ""), ("x/objects/a", ""), ("x/refs/a", "")]) else {
        return;
    };
    let refusal = rig.serve_coding(&[]).fails(
        PathDenied,
        "write_file",
        json!({"path": "x/HEAD", "content": "ref: refs/heads/a"}),
    );
    assert_contains(&refusal, "it would lead git to other hooks and settings");
}

/// One thread keeps changing the path that another passes to `open`.
const RACE: &str = r#"
import ctypes, os, threading
libc = ctypes.CDLL(None)
def race(harmless, guarded, flags, use):
    path = ctypes.create_string_buffer(harmless, 64)
    done = threading.Event()
    def flip():
        while not done.is_set():
            ctypes.memmove(path, guarded + b"\0", len(guarded) + 1)
            ctypes.memmove(path, harmless + b"\0", len(harmless) + 1)
    flipper = threading.Thread(target=flip)
    flipper.start()
    for _ in range(300):
        descriptor = libc.open(path, flags, 0o755)
        if descriptor >= 0:
            use(descriptor)
            os.close(descriptor)
    done.set()
    flipper.join()
seen = set()
race(b"open", b".env", os.O_RDONLY, lambda descriptor: seen.add(os.read(descriptor, 99)))
race(b".git/hookz/pre-push", b".git/hooks/pre-push", os.O_WRONLY | os.O_CREAT, lambda descriptor: None)
print(sorted(seen))
"#;

#[test]
fn a_path_that_changes_during_the_call_gains_nothing() {
    on_both_machines(&[(".env", "MARKER"), ("open", "harmless"), ("race.py", RACE)], |rig| {
        rig.shell("git init -q; mkdir .git/hookz");
        // The mask shows that the race was run: some calls met one path, and some the other.
        assert_contains(&shell(&mut rig.serve_coding(&[]), "python3 race.py"), "stdout:\n[b'', b'harmless']\n");
        assert!(!rig.workspace.path(".git/hooks/pre-push").exists());
    });
}

#[test]
fn no_process_outside_the_guard_can_be_taken_over() {
    let code = "import ctypes, os\n\
        others = [1, os.getppid()]\n\
        print([ctypes.CDLL(None).ptrace(16, pid, 0, 0) for pid in others])\n\
        for path in [f'/proc/{pid}/{name}' for pid in others for name in ('mem', 'environ', 'fd/0')]:\n    \
            try: print(path, open(path, 'rb'))\n    \
            except PermissionError: pass";
    // Without namespaces, the first process would be the machine's own.
    let Some(rig) = Rig::new("bubblewrap", true, &[("try.py", code)]) else { return };
    assert_eq!(shell(&mut rig.serve_coding(&[]), "exec python3 try.py"), "exit code 0\nstdout:\n[-1, -1]");
}

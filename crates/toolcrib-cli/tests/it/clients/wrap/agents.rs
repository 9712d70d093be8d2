//! What a known agent is given, with a script in its place.

use super::{Machine, history};
use crate::support::server::{Reply, Server};
use crate::support::{Ran, Workspace, assert_contains, have};

fn as_agent(machine: Machine, workspace: &Workspace, client: &str, script: &str) -> std::process::Command {
    workspace.write("../agent.sh", script);
    machine.wrap(workspace, &["--client", client, "--", "sh", "../agent.sh"])
}

#[test]
fn an_agent_keeps_its_data_and_plants_nothing() {
    let agents = [
        (
            "claude-code",
            ".claude",
            "projects/p/session.jsonl",
            "settings.json status.sh hooks/x skills/a/SKILL.md .config.json shell-snapshots/s.sh session-env/id/hook.sh",
        ),
        (
            "codex",
            ".codex",
            "sessions/2031/rollout.jsonl",
            "config.toml status.sh hooks.json .env rules/a.rules tmp/arg0/x/git",
        ),
        (
            "gemini",
            ".gemini",
            "tmp/project/chats/a.json",
            "settings.json status.sh trustedFolders.json .env extensions/a/b tmp/bin/rg",
        ),
        (
            "opencode",
            ".config/opencode",
            "../../.local/share/opencode/opencode.db",
            "opencode.json status.sh plugins/a.js ../../.cache/opencode/bin/rg ../../.local/share/opencode/auth.json ../../.local/share/opencode/snapshot/a/config",
        ),
    ];
    for (machine, (client, directory, data, settings)) in
        Machine::all().into_iter().flat_map(|it| agents.map(|agent| (it, agent)))
    {
        let workspace = Workspace::with(&[(&format!("../home/{directory}/status.sh"), "mine\n")]);
        // Each way of putting something at a path. The real directories are used, so that `..` leads to the others.
        let script = format!(
            "cd ~/{directory} && cd -P . && cat status.sh && mkdir -p $(dirname {data}) && echo kept > {data} || exit 1
             for path in {settings}; do
                 above=$(dirname $path); rm -rf $path; mkdir -p $above
                 echo planted > $path; ln {data} $path; ln -s $PWD/{data} $path; cp {data} {data}-x; mv {data}-x $path
                 mkdir -p /tmp/d$$; echo planted > /tmp/d$$/$(basename $path)
                 [ $above = . ] || {{ rmdir $above; ln -sT /tmp/d$$ $above; mv -T /tmp/d$$ $above; }}
             done; rm -rf /tmp/d$$; ln -s status.sh {data}-link; exit 0"
        );
        assert_eq!(Ran::of(&mut as_agent(machine, &workspace, client, &script)).ok(), "mine\n");

        let real = |path: &str| format!("../home/{directory}/{path}");
        assert_eq!([workspace.text(&real(data)), workspace.text(&real("status.sh"))], ["kept\n", "mine\n"]);
        for path in settings.split(' ').filter(|path| *path != "status.sh").chain([&*format!("{data}-link")]) {
            let path = workspace.path(&real(path));
            assert!(path.symlink_metadata().is_err() && !path.parent().unwrap().is_symlink(), "{machine:?}: {path:?}");
        }
        assert_eq!(history(&workspace), [""; 0], "an agent's state is no part of the project's history");
    }
}

#[test]
fn settings_that_an_agent_rewrites_are_a_copy_and_linked_ones_are_read_only() {
    for machine in Machine::all() {
        let files = [
            ("../home/.claude.json", "{}"),
            ("../home/.claude/x", ""),
            ("mine.json", "{}\n"),
            ("../dotfiles/a", "a\n"),
        ];
        let workspace = Workspace::with(&files);
        workspace.link("../home/.claude/settings.json", workspace.path("mine.json"));
        workspace.link("../home/.claude/CLAUDE.md", workspace.base.join("dotfiles/a"));

        // It also leaves its home so that the next run would write through a link, if that followed any.
        let script = "cat ~/.claude.json ~/.claude/CLAUDE.md; echo planted > ~/.claude.json; echo planted > mine.json
                      real=$(realpath ~/.claude); rm ~/.claude ~/.claude.json; mkdir ~/.claude; ln -s $real/x ~/.claude.json";
        for _ in 0..2 {
            workspace.write("../home/.claude.json", "{}");
            assert_eq!(Ran::of(&mut as_agent(machine, &workspace, "claude-code", script)).ok(), "{}a\n");
        }
        assert_eq!(
            ["../home/.claude.json", "../home/.claude/x", "mine.json"].map(|it| workspace.text(it)),
            ["{}", "", "{}\n"]
        );
    }
}

#[test]
fn an_agent_gets_its_own_key_and_host_and_no_others() {
    for machine in Machine::all().into_iter().filter(|_| have(&["curl"])) {
        let [model, other] = ["model", "other"].map(|name| Server::always(Reply::json(name.into())));
        let provider =
            |url: String, key: &str| format!("model_providers.p = {{ base_url = '{url}', env_key = '{key}' }}");
        let workspace = Workspace::with(&[
            ("../home/.codex/config.toml", &provider(model.url("/v1"), "MY_KEY")),
            (".codex/config.toml", &provider(other.url("/v1"), "OTHER_KEY")),
        ]);

        let script = format!("env; curl -s {}; curl -s {}; exit 0", model.url("/"), other.url("/"));
        let mut command = as_agent(machine, &workspace, "codex", &script);
        let printed =
            Ran::of(command.envs([("MY_KEY", "dummy"), ("OTHER_KEY", "hush"), ("ANTHROPIC_API_KEY", "hush")])).ok();
        assert_contains(&printed, "MY_KEY=dummy\n");
        assert!(printed.ends_with("\"model\"") && !printed.contains("hush"), "{printed}");
    }
}

#[test]
fn an_agent_sees_no_keys_of_other_projects_servers() {
    for machine in Machine::all() {
        let workspace = Workspace::with(&[("../home/.claude/backups/.claude.json.backup.1", "hush")]);
        let server = |key: &str| serde_json::json!({"mcpServers": {"a": {"env": {"KEY": key}}}});
        let projects = serde_json::json!({"/other": server("hush"), workspace.root.to_str().unwrap(): server("own")});
        workspace.write("../home/.claude.json", serde_json::json!({"projects": projects}).to_string());

        let script = "cat ~/.claude.json ~/.claude/backups/.claude.json.backup.1; exit 0";
        let printed = Ran::of(&mut as_agent(machine, &workspace, "claude-code", script)).ok();
        assert!(printed.contains("own") && !printed.contains("hush"), "{machine:?}: {printed}");
    }
}

#[test]
fn an_agent_with_toolcribs_hooks_is_wrapped_with_a_warning() {
    for machine in Machine::all() {
        let workspace = Workspace::new();
        crate::clients::setup(&workspace, &["gemini", "--hooks", "--write"]).ok();
        let ran = Ran::of(&mut as_agent(machine, &workspace, "gemini", "touch ran"));
        assert_contains(&ran.stderr, "cannot run inside wrap");
        assert!(workspace.path("ran").exists());
    }
}

#[test]
fn an_agent_that_has_only_toolcribs_tools_is_not_wrapped() {
    let workspace = Workspace::new();
    crate::clients::setup(&workspace, &["codex", "--write"]).ok();
    let ran = Ran::of(&mut as_agent(Machine::Ordinary, &workspace, "codex", "touch ran"));
    assert_contains(&ran.stderr, "`toolcrib setup codex --remove`");
    assert!(ran.code == Some(2) && !workspace.path("ran").exists());
}

#[test]
fn only_an_agents_shells_are_commands() {
    for machine in Machine::all() {
        let workspace = Workspace::with(&[]);
        let script = "touch own1; sh -c true; touch own2; timeout 60 sh -c 'touch a; touch b'";
        Ran::of(&mut as_agent(machine, &workspace, "gemini", script)).ok();
        let expected =
            ["wrap: own1 [by gemini]", "wrap: own2 [by gemini]", "wrap: a, b [`touch a; touch b`, by gemini]"];
        assert_eq!(history(&workspace), expected);
    }
}

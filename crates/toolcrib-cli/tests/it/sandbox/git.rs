//! Everyday git works in the sandbox.

use serde_json::json;
use toolcrib::ErrorCode;

use super::rig::{on_both_machines, shell};
use crate::support::{McpClient, assert_contains};

const FAILING_HOOK: &str = "#!/bin/sh\necho the hook objects; exit 1\n";

#[track_caller]
fn succeeds(client: &mut McpClient, line: &str) -> String {
    let result = shell(client, &format!("set -e; {line}"));
    assert!(result.starts_with("exit code 0") && !result.contains("refused"), "{line}: {result}");
    result
}

#[test]
fn remotes_submodules_and_worktrees_work() {
    on_both_machines(&[(".vscode/tasks.json", "{}"), (".env.test", "A=1"), (".gitignore", "r.git\nwt\n")], |rig| {
        let mut client = rig.serve_coding(&[]);
        rig.shell("git init -q -b main; git add -A; git commit -qm first");
        for line in [
            "git init -q --bare -b main r.git; git remote add origin ./r.git; git push -qu origin main",
            "git config user.name Other; git config pull.rebase true; git branch -m main trunk; git gc -q",
            "git worktree add -q wt; git -C wt commit -q --allow-empty -m inside",
            "git worktree remove wt",
            "git clone -q r.git clone; git -C clone log -1; test -z \"$(git -C clone status -s)\"",
            "rm -rf clone; git init -q new; git -C new commit -q --allow-empty -m a; mv new renamed; rm -rf renamed",
            "git -c protocol.file.allow=always submodule -q add $PWD/r.git library; git commit -qm library",
            "git mv library moved; git submodule -q update --init; git -C moved log -1",
        ] {
            succeeds(&mut client, line);
        }
        assert_eq!(
            rig.shell("git rev-parse --abbrev-ref @{u}; git worktree list | wc -l; ls"),
            "origin/main\n1\nmoved\nr.git\n"
        );
        assert_eq!(rig.shell("git -C moved status --short"), "");

        // This is what husky does to install itself.
        let refused = shell(&mut client, "git config core.hooksPath .husky/_");
        assert_contains(&refused, "the setting `core.hookspath` could make git run a program outside the sandbox");
        succeeds(&mut rig.serve_coding(&["--allow-protected", ".git/config"]), "git config core.hooksPath .husky/_");
        assert_eq!(rig.shell("git config core.hooksPath"), ".husky/_\n");
    });
}

#[test]
fn a_new_project_can_be_put_under_git() {
    on_both_machines(&[("a", "1")], |rig| {
        succeeds(&mut rig.serve_coding(&[]), "git init -q; git add -A; git commit -qm first");
        assert_eq!(rig.shell("git log --format=%s; git config core.symlinks; git status -s"), "first\n");
    });
}

#[test]
fn a_worktree_out_of_sight_is_not_pruned() {
    on_both_machines(&[], |rig| {
        rig.shell("git init -q; git commit -q --allow-empty -m first; git worktree add -q ../sibling");
        shell(&mut rig.serve_coding(&[]), "git worktree prune; rm -rf .git/worktrees; mv .git/worktrees gone");
        assert_eq!(rig.shell("git worktree prune; git -C ../sibling log --format=%s"), "first\n");

        let mut client = rig.serve_coding(&["--root", "../sibling"]);
        succeeds(&mut client, "git commit -q --allow-empty -m second; git remote add a ./a");
        assert_contains(&shell(&mut client, "cd $(git rev-parse --git-common-dir); touch hooks/pre-push"), "refused");
    });
}

#[test]
fn the_users_global_settings_apply_and_no_commit_goes_unsigned() {
    let settings = "[user]\nname = t\nemail = t@example.com\n[pull]\nrebase = true\n[push]\nautoSetupRemote = true\n\
                    [alias]\nsubject = log -1 --format=%s\n[credential]\nhelper = store\n[github]\ntoken = MARKER\n\
                    [url \"https://me:MARKER@example.test/\"]\ninsteadOf = https://example.test/\n";
    on_both_machines(&[("../home/.gitconfig", settings), ("../home/.config/git/config", "[a]\nb = c\n")], |rig| {
        rig.shell("git init -q -b main; git init -q --bare r.git; git remote add origin r.git; touch a; git add a; git commit -qm a");
        let line = "git push -q; touch b; git add b; git commit -qm b; git push -q; git reset -q --hard @~; \
                    touch c; git add c; git commit -qm c; git pull -q; git subject; git config a.b; git config --global -l";
        let printed = succeeds(&mut rig.serve_coding(&[]), line);
        assert_contains(&printed, "stdout:\nc\nc\n");
        assert!(!printed.contains("MARKER") && !printed.contains("credential"), "{printed}");

        rig.shell("git config --global commit.gpgsign true");
        let unsigned = shell(&mut rig.serve_coding(&[]), "git commit --allow-empty -m unsigned");
        assert!(!unsigned.starts_with("exit code 0") && unsigned.contains("git_commit"), "{unsigned}");
    });
}

#[test]
fn a_package_of_a_monorepo_has_its_repository_and_its_dependencies() {
    let files =
        [("packages/a/x", "1"), ("packages/b/y", "1"), ("node_modules/m/index.js", "found"), (".env", "MARKER")];
    on_both_machines(&files, |rig| {
        rig.shell("git init -q; git add packages; git commit -qm first");
        let grant = format!("grants.commands.write_paths=['{}']", rig.workspace.path(".git").display());
        for flags in [&["--root", "packages/a"][..], &["--root", "packages/a", "--set", &grant]] {
            let mut client = rig.serve_coding(flags);
            let line = "echo 2 >> x; git commit -qam x; git show --name-only --format=; cat ../../node_modules/m/*";
            assert_contains(&succeeds(&mut client, line), "stdout:\npackages/a/x\nfound\n");

            let printed = shell(&mut client, "cat ../../.env; echo 2 > ../b/y; touch ../../.git/hooks/pre-commit");
            assert!(!printed.contains("MARKER") && printed.contains("git runs hooks outside"), "{printed}");
            assert_eq!(rig.shell("cat packages/b/y; ls .git/hooks | grep -v sample; true"), "1");
        }
    });
}

#[test]
fn a_home_directory_under_git_stays_out_of_sight() {
    on_both_machines(&[("../home/notes", "MARKER"), ("../home/project/a", "")], |rig| {
        rig.shell("cd ~; git init -q; git add notes; git commit -qm notes");
        let printed = shell(&mut rig.serve_coding(&["--root", "../home/project"]), "cat ../notes; git show");
        assert!(!printed.contains("MARKER"), "{printed}");
    });
}

#[test]
fn a_root_that_is_a_submodule_has_its_repository() {
    on_both_machines(&[], |rig| {
        rig.shell(
            "git init -q; git init -q ../library; git -C ../library commit -q --allow-empty -m first; \
             git -c protocol.file.allow=always submodule -q add $PWD/../library library",
        );
        succeeds(
            &mut rig.serve_coding(&["--root", "library"]),
            "touch a; git status; git add a; git commit -qm second",
        );
        assert_eq!(rig.shell("git -C library log --format=%s"), "second\nfirst\n");
    });
}

#[test]
fn git_commit_runs_the_hooks_in_the_sandbox() {
    let files = [("packages/a/x", "1"), ("../home/hooks/pre-commit", FAILING_HOOK)];
    on_both_machines(&files, |rig| {
        rig.shell("git init -q; git add -A; chmod +x ~/hooks/*; cp ~/hooks/pre-commit .git/hooks");
        let refuses = |mut client: McpClient| {
            let said = client.call("git_commit", json!({"message": "a"}))["content"][0]["text"].to_string();
            assert!(
                said.contains("the hook objects") && !said.contains(ErrorCode::SandboxUnavailable.as_str()),
                "{said}"
            );
        };

        refuses(rig.serve(&[]));
        refuses(rig.serve_coding(&["--root", "packages/a"]));
        rig.shell("rm .git/hooks/pre-commit; git config --global core.hooksPath '~/hooks'");
        refuses(rig.serve(&[]));
        assert_eq!(rig.shell("git rev-list --all | wc -l"), "0\n");
    });
}

//! Merges and updates.

use super::{Form, Project, in_each_form, numbered};
use crate::support::assert_contains;

#[test]
fn each_kind_of_work_is_merged_as_one_change_that_undo_takes_back() {
    let long = numbered(20);
    let moved = long.replace("line", "moved");
    let other = long.replace("line", "other");
    let files = [("both", &*long), ("old", &moved), ("theirs", &other), ("gone/x", "x"), ("run", "#!"), ("shape", "f")];
    in_each_form(&files, |project| {
        project.in_parent("printf 'a\\0\\1' > binary; ln -s both link; mkdir dir; echo d > dir/d; echo k > private");
        project.fork("one");
        let in_fork = "sed -i 's/^line 2$/fork/' both; mkdir new; mv old new/name; sed -i 's/^other 2$/fork/' theirs; \
                       rm -r gone dir shape; chmod +x run; chmod 600 private; printf 'b\\0\\2' > binary; ln -sfn run link; \
                       mkdir empty shape; echo s > shape/s; echo d > dir; echo t > '~'";
        let in_parent = "sed -i 's/^line 19$/parent/' both; echo '# parent' >> run; echo p > added";
        project.in_fork("one", in_fork);
        project.in_parent(&format!("{in_parent}; sed -i 's/^moved 9$/parent/' old; mv theirs renamed"));
        let before = project.snapshot();

        assert_contains(&project.ok("fork merge one"), "Merged one as chg_1");
        assert_eq!(project.text("both"), long.replace("line 2\n", "fork\n").replace("line 19", "parent"));
        assert_eq!(project.text("new/name"), moved.replace("moved 9", "parent"));
        assert_eq!(project.text("renamed"), other.replace("other 2\n", "fork\n"));
        assert_eq!(
            (project.text("run"), project.mode("run"), project.mode("private")),
            ("#!# parent\n".into(), 0o755, 0o600)
        );
        assert_eq!(project.bytes("binary"), b"b\0\x02");
        assert_eq!(project.in_parent("readlink link; cat dir shape/s ./~; ls empty"), "run\nd\ns\nt\n");
        assert!(["old", "theirs", "gone"].iter().all(|path| !project.path(path).exists()));
        assert_contains(&project.ok("fork list"), "no changes");
        let after = project.snapshot();

        // What is taken back is the fork's own work again.
        project.ok("undo");
        assert_eq!(project.snapshot(), before);
        assert_contains(&project.fails("fork drop one"), "not merged");
        project.ok("fork merge one");
        assert_eq!(project.snapshot(), after);

        project.in_parent("sed -i 's/^fork$/later/' both");
        project.in_fork("one", "sed -i 's/^line 10$/more/' both");
        project.ok("fork merge one");
        assert!(project.text("both").contains("later") && project.text("both").contains("more"));
        project.ok("fork drop one");
    });
}

#[test]
fn encodings_and_line_ends_are_kept() {
    let text = |first: &str, last: &str| format!("{first}\r\ncafé\r\nb\r\nc\r\n{last}");
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{text}").into_bytes(),
        |text| text.chars().map(|letter| letter as u8).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    let project = Project::new(Form::Overlay, &[]);
    let write_all = |directory: &str, text: &str| {
        for (number, encode) in encodings.iter().enumerate() {
            project.write(&format!("{directory}/{number}"), encode(text));
        }
    };
    write_all(".", &text("a", "z"));
    project.fork("one");
    write_all("../theirs", &text("à", "z"));
    project.in_fork("one", "cp ../theirs/* .");
    write_all(".", &text("a", "ü"));

    project.ok("fork merge one");
    for (number, encode) in encodings.iter().enumerate() {
        assert_eq!(project.bytes(&number.to_string()), encode(&text("à", "ü")), "{number}");
    }
}

#[test]
fn a_conflict_changes_nothing_and_is_resolved_in_the_fork_after_an_update() {
    in_each_form(&[("text", "a\r\nb\r\n"), ("edited", "e\n"), ("deleted", "d\n"), ("clean", "c\n")], |project| {
        project.in_parent("printf '\\0\\1' > binary");
        project.fork("one");
        project.in_fork(
            "one",
            "printf 'fork\\r\\nb\\r\\n' > text; printf '\\0\\2' > binary; echo f >> edited; rm deleted",
        );
        project.in_fork("one", "echo f >> clean; echo f > shape");
        project
            .in_parent("printf 'parent\\r\\nb\\r\\n' > text; printf '\\0\\3' > binary; rm edited; echo p >> deleted");
        project.in_parent("echo p > added; mkdir shape; echo p > shape/inner");
        let before = project.snapshot();

        let refusal = project.fails("fork merge one");
        for path in ["text", "binary", "edited", "deleted", "shape"] {
            assert_contains(&refusal, &format!("\n  {path}: "));
        }
        assert_eq!((project.snapshot(), project.ok("changes")), (before.clone(), "No changes yet.\n".into()));

        let updated = project.ok("fork update one");
        assert_contains(&updated, "Resolve");
        let marked = "<<<<<<< fork\r\nfork\r\n=======\r\nparent\r\n>>>>>>> parent\r\nb\r\n";
        assert_eq!(project.in_fork("one", "cat text"), marked);
        assert_eq!(project.in_fork("one", "cat added *.from-parent edited shape"), "p\n\0\x03d\np\ne\nf\nf\n");
        assert_contains(&project.fails("fork merge one"), "text: it still has the conflict markers");
        assert_eq!(project.snapshot(), before);

        // An update is a change in the fork's history.
        project.ok("undo --fork one");
        assert_contains(&project.fails("fork merge one"), "text: both have changed the same lines");
        project.in_fork("one", "mv shape aside");
        project.ok("fork update one");
        project.in_fork("one", "echo resolved > text; rm *.from-parent");
        project.ok("fork merge one");
        assert_eq!(
            project.in_parent("cat text binary edited clean aside shape/inner"),
            "resolved\n\0\x02e\nf\nc\nf\nf\np\n"
        );
        assert!(!project.path("deleted").exists());
    });
}

#[test]
fn a_merge_is_no_way_round_the_guards() {
    let files = [(".env", "KEY=old-decoy\n"), (".npmrc", "//r.test/:_authToken=npm-decoy-1234\n"), ("a", "a\n")];
    in_each_form(&files, |project| {
        if !project.init_git() {
            return;
        }
        project.fork("one");
        project.in_fork(
            "one",
            "echo KEY=new-decoy > .env; cp .env copy; echo audit=false >> .npmrc; echo '{}' > .mcp.json",
        );
        project.in_fork("one", "echo b >> a; echo x > .git/hooks/pre-commit; git config core.pager planted");
        let diff = project.ok("fork diff one");
        assert!(!diff.contains("decoy") && diff.contains(".env: changed") && diff.contains("+audit=false"), "{diff}");

        project.in_fork("one", "rm copy");
        let merged = project.ok("fork merge one");
        assert_contains(&merged, "Left out .env: it is on the deny list");
        assert_contains(&merged, "Left out .mcp.json: git or a client would run it");
        assert_eq!((project.text(".env"), project.text("a")), ("KEY=old-decoy\n".into(), "a\nb\n".into()));
        assert!(!project.path(".mcp.json").exists() && !project.path(".git/hooks/pre-commit").exists());
        assert!(!project.text(".git/config").contains("planted"));

        assert_contains(&project.fails("fork drop one"), ".env, .mcp.json");
        project.ok("fork merge one --allow-protected .mcp.json");
        assert_eq!(project.text(".mcp.json"), "{}\n");
    });
}

#[test]
fn rebuildable_directories_stay_behind_and_ignored_files_never_stop_a_merge() {
    let files = [("package.json", "{}\n"), (".gitignore", "*.o\n.coverage\n"), ("src/a.c", "a\n")];
    in_each_form(&files, |project| {
        if !project.init_git() {
            return;
        }
        project.fork("one");
        let tag = "echo 'Signature: 8a477f597d28d172789f06886806bc55' | tee target/CACHEDIR.TAG src/CACHEDIR.TAG";
        project
            .in_fork("one", &format!("mkdir -p node_modules/m target; {tag}; echo {{}} > node_modules/m/package.json"));
        project.in_fork("one", "echo b >> src/a.c; echo fork > .coverage; echo o > b.o");
        project.in_parent("echo parent > .coverage; echo b > b.c");

        let merged = project.ok("fork merge one");
        assert_contains(&merged, "installing again in the parent, since node_modules changed");
        assert_contains(&merged, "Left out .coverage");
        assert!(!project.path("node_modules").exists() && !project.path("target").exists());
        assert_eq!(project.in_parent("cat src/a.c .coverage b.o; test b.c -nt b.o"), "a\nb\nparent\no\n");
    });
}

#[test]
fn an_edit_does_not_follow_a_file_into_an_ignored_backup() {
    let project = Project::new(Form::Overlay, &[("a", &numbered(9)), (".gitignore", "*.bak\n")]);
    if !project.init_git() {
        return;
    }
    project.fork("one");
    project.in_fork("one", "mv a a.bak");
    project.in_parent("echo more >> a");
    assert_contains(&project.fails("fork merge one"), "a: the fork deleted or moved it, and the parent changed it");
}

#[test]
fn files_too_large_to_hold_are_carried_both_ways() {
    let project = Project::new(Form::Overlay, &[]);
    project.fork("one");
    project.in_fork("one", "truncate -s 65M from-fork; echo end >> from-fork");
    project.ok("fork merge one");
    project.in_parent("cp from-fork from-parent");
    project.ok("fork update one");
    assert_eq!(project.in_fork("one", "cmp from-fork from-parent; tail -c 4 from-parent"), "end\n");
}

#[test]
fn git_renames_a_directory_in_a_fork_and_undo_moves_it_back() {
    let project = Project::new(Form::Overlay, &[("old/a", "a\n"), ("old/inner/b", "b\n")]);
    project.in_parent("chmod 750 old/inner");
    if !project.init_git() {
        return;
    }
    project.fork("one");
    let mut agent = project.serve_fork("one", &["--profile", "coding"]);

    let moved = agent.ok("shell", serde_json::json!({"command": "git mv old new && git status --short"}));
    assert_contains(&moved, "R  old/inner/b -> new/inner/b");
    assert_eq!(project.in_fork("one", "ls; cat new/a new/inner/b; stat -c %a new/inner"), "new\na\nb\n750\n");

    agent.ok("undo", serde_json::json!({}));
    let restored = project.in_fork("one", "ls; git status --short; cat old/a old/inner/b; stat -c %a old/inner");
    assert_eq!(restored, "old\na\nb\n750\n");
}

#[test]
fn a_new_virtual_environment_is_not_merged_in_part() {
    in_each_form(&[("a", "a\n")], |project| {
        project.fork("f");
        project.in_fork(
            "f",
            "mkdir -p env/bin env/lib; touch env/pyvenv.cfg env/bin/python; ln -s lib env/lib64; touch b",
        );
        assert_contains(&project.ok("fork merge f"), "changed 1 file: b");
        assert_eq!(project.in_parent("ls"), "a\nb\n");
    });
}

#[test]
fn a_suggested_undo_names_the_fork() {
    in_each_form(&[("a", "a\n")], |project| {
        project.fork("f");
        project.ok("call write_file --fork f --exec path=b content=b");
        assert_contains(&project.run("undo --fork f").stderr, "To redo it: toolcrib --fork f undo chg_2");
    });
}

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use toolcrib_testing::{Workspace, have, seeded};

type Encode = fn(&str) -> Vec<u8>;

/// Each with a start that makes its encoding plain, and characters that it has.
const ENCODINGS: &[(&str, &str, Encode)] = &[
    ("", "é語🦀", |text| text.into()),
    ("\u{feff}", "é語🦀", |text| text.into()),
    ("\u{feff}", "é語🦀", |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ("\u{feff}", "é語🦀", |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ("Réglages généraux du café, modifiés à l'été. ", "éèà", |text| {
        encoding_rs::WINDOWS_1252.encode(text).0.into()
    }),
    ("設定ファイルです。日本語の説明をここに書きます。", "表語ソ", |text| {
        encoding_rs::SHIFT_JIS.encode(text).0.into()
    }),
];

#[test]
fn an_edit_changes_no_byte_outside_its_match() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let pieces = || vec(select(&["a", "b ", "\t", "\n", "\r\n", "0", "1", "2", "\\", "$1"][..]), 0..12);
    let strategy = (select(ENCODINGS), pieces(), pieces(), pieces(), pieces());
    let outcome = seeded(300).run(&strategy, |((start, wide, encode), before, old, new, after)| {
        let spell = |pieces: Vec<&str>| -> String {
            let widened = |piece: &str| {
                piece.parse().ok().and_then(|index| wide.chars().nth(index)).map_or(piece.to_owned(), String::from)
            };
            pieces.into_iter().map(widened).collect()
        };
        let (head, tail) = (format!("{start}{}", spell(before)), spell(after));
        let (old, new) = (format!("<{}>", spell(old)), format!("({})", spell(new)).replace('\r', ""));
        workspace.write("f", encode(&format!("{head}{old}{tail}")));
        tools.ok("edit_file", json!({"path": "f", "old_string": old.replace('\r', ""), "new_string": new}));
        let bytes = workspace.bytes("f");
        let middle = bytes.strip_prefix(&encode(&head)[..]).and_then(|rest| rest.strip_suffix(&encode(&tail)[..]));
        let mut middle =
            middle.ok_or_else(|| TestCaseError::fail(format!("changed outside: {}", bytes.escape_ascii())))?;
        for character in new.chars() {
            middle = middle.strip_prefix(&encode("\r")[..]).filter(|_| character == '\n').unwrap_or(middle);
            middle = middle
                .strip_prefix(&encode(&character.to_string())[..])
                .ok_or_else(|| TestCaseError::fail("wrong text"))?;
        }
        prop_assert!(middle.is_empty());
        Ok(())
    });
    outcome.unwrap();
}

fn any_change() -> impl Strategy<Value = (&'static str, Value)> {
    let path = || select(&["a", "b", "d", "d/a", "d/e", "d/e/f", "new/x", "link", "link/a"][..]);
    (0..8, path(), path(), "[xy\n]{0,4}", any::<bool>()).prop_map(|(kind, path, other, text, flag)| match kind {
        0 | 1 => ("write_file", json!({"path": path, "content": text, "append": flag})),
        2 => ("edit_file", json!({"path": path, "old_string": "x", "new_string": text, "replace_all": true})),
        3 => ("move_file", json!({"source": path, "destination": other, "overwrite": flag})),
        4 => ("delete_file", json!({"path": path, "recursive": flag})),
        5 => ("create_directory", json!({"path": path})),
        6 => ("replace_in_files", json!({"glob": "**", "pattern": "y", "replacement": text})),
        _ => ("apply_patch", json!({"patch": format!("*** Delete File: {path}\n*** Add File: {other}\n+x\n")})),
    })
}

#[test]
fn undoing_any_changes_restores_each_earlier_tree() {
    let outcome = seeded(60).run(&vec(any_change(), 1..14), |changes| {
        let workspace = Workspace::with(&[("a", "x\r\ny\r\n"), ("d/a", "xy"), ("d/e/f", "y\n")]);
        workspace.set_mode("d/a", 0o751);
        workspace.link("link", "d");
        let (tools, mut trees) = (workspace.tools(), vec![workspace.snapshot()]);
        for (tool, arguments) in changes {
            match tools.call(tool, arguments) {
                Ok(output) if output.text().contains("[change ") => trees.push(workspace.snapshot()),
                other => {
                    prop_assert!(
                        !other
                            .is_err_and(|error| ["internal", "io_error", "conflict"].contains(&error.code().as_str()))
                    );
                    prop_assert_eq!(Some(&workspace.snapshot()), trees.last());
                }
            }
        }
        for tree in trees.iter().rev().skip(1) {
            tools.ok("undo", json!({}));
            prop_assert_eq!(&workspace.snapshot(), tree);
        }
        Ok(())
    });
    outcome.unwrap();
}

#[derive(Clone, Debug)]
enum Node {
    File(Vec<&'static str>, bool, bool),
    Link(&'static str),
}

fn lay_out<'a>(workspace: &Workspace, tree: impl IntoIterator<Item = (&'a &'a str, &'a Node)>) {
    for entry in workspace.root.read_dir().unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
        std::fs::remove_file(entry.path()).or_else(|_| std::fs::remove_dir_all(entry.path())).unwrap();
    }
    for (path, node) in tree {
        // Where `d` is a file or a link, `d/a` cannot be.
        if path
            .split_once('/')
            .is_some_and(|(top, _)| workspace.path(top).symlink_metadata().is_ok_and(|top| !top.is_dir()))
        {
            continue;
        }
        match node {
            Node::File(lines, terminated, executable) => {
                let text = lines.concat();
                workspace.write(path, if *terminated { &text } else { text.trim_end_matches('\n') });
                workspace.set_mode(path, if *executable { 0o755 } else { 0o644 });
            }
            Node::Link(target) => {
                std::fs::create_dir_all(workspace.path(path).parent().unwrap()).unwrap();
                workspace.link(path, target);
            }
        }
    }
    workspace.git(&["add", "-A"]);
}

#[test]
fn a_patch_from_git_gives_the_tree_that_git_apply_gives() {
    if !have(&["git"]) {
        return;
    }
    let line = || {
        select(
            &["a\n", "a\n", "b\n", "c\r\n", "\n", "-- x\n", "++ y\n", "@@ z\n", "  fn é() {\n", "\\ w\n", "a \n"][..],
        )
    };
    let file = (vec(line(), 0..24), prop::bool::weighted(0.8), prop::bool::weighted(0.2))
        .prop_map(|(a, b, c)| Node::File(a, b, c));
    let node = prop_oneof![6 => file, 1 => select(&["a", "nowhere"][..]).prop_map(Node::Link)];
    let path = || select(&["a", "b", "b/c", "d", "d/a", "d/e/f", "with space", "café \"q\""][..]);
    let tweak = (path(), path(), 0..30usize, proptest::option::of(line()));
    let strategy =
        (btree_map(path(), node.clone(), 1..5), btree_map(path(), proptest::option::of(node), 0..3), vec(tweak, 0..8));
    let workspace = Workspace::new();
    workspace.git(&["init", "-q"]);
    let tools = workspace.tools();
    let outcome = seeded(120).run(&strategy, |(before, replaced, tweaks)| {
        let mut after = before.clone();
        replaced.into_iter().for_each(|(path, node)| {
            drop(node.and_then(|node| after.insert(path, node)).or_else(|| after.remove("d/a")))
        });
        for (path, other, at, line) in tweaks {
            match (after.get_mut(path), line) {
                (Some(Node::File(lines, ..)), Some(line)) => lines.insert(at.min(lines.len()), line),
                (Some(Node::File(lines, ..)), None) if at < lines.len() => _ = lines.remove(at),
                _ => drop(after.remove(path).map(|node| after.insert(other, node))),
            }
        }
        lay_out(&workspace, &before);
        workspace.git(&["commit", "-q", "--allow-empty", "-m", "before"]);
        lay_out(&workspace, &after);
        let patch = workspace.git(&["diff", "--cached", "-M", "-C"]);
        if patch.is_empty() {
            return Ok(());
        }
        workspace.git(&["reset", "-q", "--hard"]);
        workspace.write("../patch", &patch);
        workspace.git(&["apply", "--index", "--whitespace=nowarn", "../patch"]);
        let expected = workspace.snapshot();
        workspace.git(&["reset", "-q", "--hard"]);
        let result = tools.call("apply_patch", json!({"patch": patch}));
        prop_assert!(result.is_ok(), "{result:?}\n{patch}");
        prop_assert_eq!(workspace.snapshot(), expected, "{}", patch);
        Ok(())
    });
    outcome.unwrap();
}

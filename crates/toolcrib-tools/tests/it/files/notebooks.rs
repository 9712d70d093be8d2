use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Value, json};
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Ran, Workspace, assert_contains, tool_python};

fn code(id: &str, source: &str, outputs: Value) -> Value {
    let source: Vec<&str> = source.split_inclusive('\n').collect();
    json!({"cell_type": "code", "execution_count": 1, "id": id, "metadata": {}, "outputs": outputs, "source": source})
}

fn notebook() -> Value {
    let mut png = Vec::new();
    image::RgbImage::new(4, 3).write_to(&mut std::io::Cursor::new(&mut png), image::ImageFormat::Png).unwrap();
    let data = json!({"image/png": BASE64_STANDARD.encode(png) + "\n", "text/plain": ["<Figure>"]});
    let printed: Vec<String> = (1..=30).map(|number| format!("step {number}\n")).collect();
    let cells = [
        json!({"cell_type": "markdown", "id": "a", "metadata": {}, "source": "# Café"}),
        code(
            "b",
            "%time x = 1\ndef load():\n    print(\"step\")",
            json!([{"name": "stdout", "output_type": "stream", "text": printed}]),
        ),
        code("c", "# %%\nplot(x)", json!([{"data": data, "metadata": {}, "output_type": "display_data"}])),
    ];
    json!({"cells": cells, "metadata": {"kernelspec": {"display_name": "Python 3", "name": "python3"}}, "nbformat": 4, "nbformat_minor": 5})
}

/// As Jupyter writes it.
fn saved(notebook: &Value) -> String {
    let (mut bytes, one_space) = (Vec::new(), serde_json::ser::PrettyFormatter::with_indent(b" "));
    notebook.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, one_space)).unwrap();
    String::from_utf8(bytes).unwrap() + "\n"
}

fn edited(before: &str, old: &str, new: &str) -> String {
    let workspace = Workspace::with(&[("a.ipynb", before)]);
    workspace.tools().ok("edit_file", json!({"path": "a.ipynb", "old_string": old, "new_string": new}));
    workspace.text("a.ipynb")
}

#[test]
fn reads_searches_and_outlines_agree_on_the_cells_and_their_lines() {
    let workspace = Workspace::with(&[("a.ipynb", &saved(&notebook())), ("broken.ipynb", "{\"cells\": [")]);
    let tools = workspace.tools();
    let read = tools.ok("read_file", json!({"path": "a.ipynb"}));
    assert!(read.starts_with("1│# %% 1 markdown\n2│# Café\n3│# %% 2\n4│%time x = 1\n"), "{read}");
    assert_contains(&read, "11│#> step 5\n12│#> … 20 more lines\n13│#> step 26\n");
    assert_contains(&read, "20│plot(x)\n21│#> [image 1]\n[long outputs are truncated");
    let id = &read[read.find("out_").unwrap()..][..14];
    assert_contains(&tools.ok("read_output", json!({"id": id})), "#> step 17\n");
    assert_eq!(
        tools.ok("read_file", json!({"path": "broken.ipynb"})),
        "1│{\"cells\": [\n[no cells could be read from it, so this is its text]"
    );
    assert_eq!(tools.ok("read_file", json!({"path": "a.ipynb:2", "raw": true})), "2│ \"cells\": [");

    let found = tools.ok("grep_files", json!({"pattern": "print\\(\"step", "enclosing": true}));
    assert_eq!(found, "a.ipynb\n5-6=load\n6:    print(\"step\")");
    assert_eq!(tools.ok("grep_files", json!({"pattern": "iVBOR"})), "No matches.");
    assert_contains(&tools.ok("grep_files", json!({"pattern": "iVBOR", "raw": true})), "image/png");
    let outline = "1-2 markdown 1: # Café\n3-17 cell 2: %time x = 1\n  5-6 def load()\n18-21 cell 3: # %%";
    assert_eq!(tools.ok("outline", json!({"path": "a.ipynb"})), outline);

    let shown = tools.call("read_media_file", json!({"path": "a.ipynb", "image": 1})).unwrap();
    assert_eq!(image::load_from_memory(shown.media()[0].data()).unwrap().width(), 4);
    assert_contains(&tools.fails(NotFound, "read_media_file", json!({"path": "a.ipynb", "image": 2})), "has 1 image");
}

#[test]
fn an_edit_of_a_cell_changes_no_other_byte_however_the_json_is_spelled() {
    let spellings: [fn(&Value) -> String; 5] = [
        |notebook| saved(notebook).replace("\"execution_count\": 1", "\"x\": [NaN, -Infinity, \"\\\"NaN\"]"),
        saved,
        Value::to_string,
        |notebook| format!("\u{feff}{notebook:#}").replace('\n', "\r\n"),
        |notebook| saved(notebook).replace('é', "\\u00e9").replace("load", "lo\\u0061d"),
    ];
    for spell in spellings {
        let (mut expected, before) = (notebook(), spell(&notebook()));
        expected["cells"][1]["source"] =
            json!(["%time x = 1\n", "def load():\n", "    y = \"a\\n\"\n", "    print(\"step\", y)"]);
        let after =
            edited(&before, "load():\n    print(\"step\")", "load():\n    y = \"a\\n\"\n    print(\"step\", y)");
        assert_eq!(after, spell(&expected));
        expected["cells"][0]["source"] = "# Café\n$\\beta$".into();
        assert_eq!(edited(&after, "Café", "Café\n$\\beta$"), spell(&expected));
    }
}

#[test]
fn an_edit_of_the_json_still_works_and_a_backslash_is_read_as_it_was_meant() {
    let before = saved(&notebook());
    for (old, new) in [
        ("\"name\": \"python3\"", "\"name\": \"other\""),
        ("print(\\\"step\\\")", "print(\\\"go\\\")"),
        ("step 17", "seventeen"),
        ("plot(x)", "plot(x, \\\"red\\\")"),
        ("plot(x)", "plot(x)\\n\",\n    \"show()"),
        ("plot(x)", "plot('\\\\n')"),
    ] {
        assert_eq!(edited(&before, old, new), before.replace(old, new), "{new}");
    }
    for source in ["plot('a\\n')", "plot(\"x\")", "plot(r'\\d')"] {
        let after: Value = edited(&before, "plot(x)", source).parse().unwrap();
        assert_eq!(after["cells"][2]["source"][1], source);
    }
}

#[test]
fn cells_are_added_and_removed_and_the_others_keep_their_outputs() {
    let before = saved(&notebook());
    let mut expected = notebook();
    expected["cells"].as_array_mut().unwrap().remove(1);
    let second = "# %% 2\n%time x = 1\ndef load():\n    print(\"step\")";
    assert_eq!(edited(&before, second, ""), saved(&expected));
    expected["cells"].as_array_mut().unwrap().pop();
    let shorter = edited(&before, &format!("{second}\n"), "");
    assert_eq!(edited(&shorter, "# %% 2\n# %%\nplot(x)\n#> [image 1]\n", ""), saved(&expected));

    let added = edited(&before, "plot(x)", "plot(x)\n\n# %% [markdown]\nDone\n\n# %%\na = 1\nb = 2");
    let (mut after, mut expected): (Value, _) = (added.parse().unwrap(), notebook());
    assert_eq!(added, saved(&after));
    let new = after["cells"].as_array_mut().unwrap().split_off(3);
    assert_eq!((&new[0]["cell_type"], &new[1]["source"]), (&json!("markdown"), &json!(["a = 1\n", "b = 2"])));
    assert_eq!(after, expected.take());

    let workspace = Workspace::with(&[("a.ipynb", &added)]);
    let output = json!({"path": "a.ipynb", "old_string": "plot(x)\n#> [image 1]", "new_string": "plot(y)"});
    assert_contains(&workspace.tools().fails(BadArguments, "edit_file", output), "the output of cell 3");
    let Some(python) = tool_python("nbformat") else { return };
    let check = "import json, nbformat; nbformat.validate(json.load(open('a.ipynb')))";
    Ran::of(std::process::Command::new(python).args(["-W", "error", "-c", check]).current_dir(&workspace.root)).ok();
}

#[test]
fn a_number_in_an_edit_is_never_that_of_a_cell() {
    let before = saved(&notebook());
    let workspace = Workspace::with(&[("a.ipynb", &before)]);
    let all = json!({"path": "a.ipynb", "old_string": "1", "new_string": "7", "replace_all": true});
    workspace.tools().ok("edit_file", all);
    assert_eq!(workspace.text("a.ipynb"), before.replace("x = 1", "x = 7"));
}

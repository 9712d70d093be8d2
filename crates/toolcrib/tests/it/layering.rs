//! The layering that docs/internals/architecture.md describes, where the compiler cannot hold it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

/// For each top-level module, the others that it imports, each with a file that does so.
type Imports = BTreeMap<String, BTreeMap<String, PathBuf>>;

fn crates() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// What each package of the workspace depends on directly, for its tests and on any system too.
fn dependencies() -> BTreeMap<String, Vec<String>> {
    let lock: toml::Table = std::fs::read_to_string(crates().join("../Cargo.lock")).unwrap().parse().unwrap();
    let name = |value: &toml::Value| value.as_str().unwrap().split(' ').next().unwrap().to_owned();
    let mut found = BTreeMap::new();
    for package in lock["package"].as_array().unwrap().iter().filter(|package| package.get("source").is_none()) {
        let listed = package.get("dependencies").and_then(toml::Value::as_array);
        found.insert(name(&package["name"]), listed.into_iter().flatten().map(name).collect());
    }
    found
}

fn dependents(of: &[&str]) -> Vec<String> {
    let depends = |names: &Vec<String>| names.iter().any(|name| of.contains(&name.as_str()));
    dependencies().into_iter().filter(|(_, names)| depends(names)).map(|(package, _)| package).collect()
}

#[test]
fn only_the_system_crate_makes_system_calls() {
    assert_eq!(dependents(&["rustix", "libc", "landlock", "memmap2"]), ["toolcrib-sys"]);
}

#[test]
fn the_lower_crates_and_their_tests_depend_only_on_those_below() {
    let order =
        ["toolcrib-core", "toolcrib-sys", "toolcrib-workspace", "toolcrib-exec", "toolcrib-pod", "toolcrib-host"];
    let dependencies = dependencies();
    for (place, package) in order.iter().enumerate() {
        for name in dependencies[*package].iter().filter(|name| name.starts_with("toolcrib")) {
            assert!(order[..place].contains(&name.as_str()), "{package} depends on {name}");
        }
    }
}

#[test]
fn top_level_modules_import_one_way_only() {
    let mut cycles = Vec::new();
    for package in ["toolcrib-sys", "toolcrib-workspace", "toolcrib-exec", "toolcrib-pod", "toolcrib-host"] {
        let imports = imports(&sources(&crates().join(package).join("src")));
        assert!(imports.values().any(|imported| !imported.is_empty()), "no import was found in {package}");
        cycles.extend(cycles_in(&imports).into_iter().map(|cycle| format!("{package}: {cycle}")));
    }
    assert!(cycles.is_empty(), "{}", cycles.join("\n"));
}

#[test]
fn a_cycle_is_found_however_the_import_is_written() {
    for (way_back, is_cycle) in [
        ("use crate::a::A;", true),
        ("use crate::{c::{self, C}, a};", true),
        ("use crate::A;", true),
        ("use super::super::a;", true),
        ("fn f() { crate::install() }", true),
        ("use super::a; use crate::c::a; // crate::a", false),
        ("fn f() {}\n#[cfg(test)]\nmod tests {\n    use crate::a;\n}\n", false),
    ] {
        let files = [
            ("lib.rs", "mod a; mod b; mod c; pub use a::A; fn install() { a::f() }"),
            ("a.rs", "use crate::b;"),
            ("b/inner.rs", way_back),
            ("c.rs", ""),
        ];
        let sources = files.map(|(path, text)| (path.into(), text.to_owned())).into();
        assert_eq!(!cycles_in(&imports(&sources)).is_empty(), is_cycle, "{way_back}");
    }
}

/// The Rust files beneath `top`, but for those that hold only tests.
fn sources(top: &Path) -> BTreeMap<PathBuf, String> {
    let mut files = BTreeMap::new();
    let mut pending = vec![top.to_owned()];
    while let Some(directory) = pending.pop() {
        for path in directory.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if ["tests", "testing"].iter().any(|name| path.file_stem().unwrap() == *name) {
                continue;
            }
            if path.is_dir() {
                pending.push(path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                files.insert(path.strip_prefix(top).unwrap().to_owned(), std::fs::read_to_string(&path).unwrap());
            }
        }
    }
    files
}

/// What lib.rs defines itself counts as a module, `lib`. What it exports again counts as its own module's.
fn imports(sources: &BTreeMap<PathBuf, String>) -> Imports {
    // Comments, test modules, and what an inline module takes from the file around it.
    let left_out =
        Regex::new(r"(?m)//.*$|^ +use super::[^s].*$|^#\[cfg\((all\()?test.*\]\n.*mod \w+ \{\n(?s:.*?)^\}").unwrap();
    let code = |text: &str| left_out.replace_all(text, "").into_owned();
    let module_path = |file: &Path| -> Vec<String> {
        let names = file.with_extension("");
        names.iter().map(|name| name.to_str().unwrap().to_owned()).filter(|name| name != "mod").collect()
    };
    let modules: BTreeSet<String> = sources.keys().map(|file| module_path(file).remove(0)).collect();

    let lib = code(&sources[Path::new("lib.rs")]);
    let word = Regex::new(r"\w+").unwrap();
    let use_line = Regex::new(r"\buse (?:crate::|self::)?(\w+)::([^;]*);").unwrap();
    let mut home_of = BTreeMap::new();
    for line in use_line.captures_iter(&lib) {
        home_of.extend(word.find_iter(&line[2]).map(|name| (name.as_str().to_owned(), line[1].to_owned())));
    }
    home_of.extend(modules.iter().map(|module| (module.clone(), module.clone())));

    let mut imports = Imports::new();
    let from_above = Regex::new(r"\b(crate::|(?:super::)+)").unwrap();
    let declaration = Regex::new(r"\b(use|mod) [^;]*;").unwrap();
    let names = Regex::new(r"\w+::|\b[A-Z]\w+").unwrap();
    for (file, text) in sources {
        let path = module_path(file);
        let text = code(text);
        let mut imported = Vec::new();
        if path[0] == "lib" {
            let own_code = declaration.replace_all(&text, "");
            imported.extend(
                names.find_iter(&own_code).filter_map(|name| home_of.get(name.as_str().trim_end_matches(':'))).cloned(),
            );
        }
        for start in from_above.find_iter(&text) {
            if start.as_str() == "crate::" || start.as_str().matches("super").count() == path.len() {
                let names = first_names(&text[start.end()..]);
                imported.extend(names.into_iter().map(|name| home_of.get(name).cloned().unwrap_or("lib".to_owned())));
            }
        }
        let others = imported.into_iter().filter(|module| *module != path[0] && modules.contains(module));
        imports.entry(path[0].clone()).or_default().extend(others.map(|module| (module, file.clone())));
    }
    imports
}

/// The first name of the path that `text` starts with, or of each path in the braces that it starts with.
fn first_names(text: &str) -> Vec<&str> {
    let name_at =
        |start: usize| text[start..].trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    if !text.starts_with('{') {
        return vec![name_at(0)];
    }
    let mut names = Vec::new();
    let mut depth = 0;
    for (index, character) in text.char_indices() {
        depth += i32::from(character == '{') - i32::from(character == '}');
        if depth == 0 {
            break;
        }
        if depth == 1 && "{,".contains(character) {
            names.push(name_at(index + 1));
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

/// The imports that lie on a cycle: those from whose target there is a way back.
fn cycles_in(imports: &Imports) -> Vec<String> {
    let reaches = |start: &String, goal: &String| {
        let mut visited = BTreeSet::new();
        let mut pending = vec![start];
        while let Some(module) = pending.pop() {
            if visited.insert(module) {
                pending.extend(imports.get(module).into_iter().flat_map(BTreeMap::keys));
            }
        }
        visited.contains(goal)
    };
    let mut cycles = Vec::new();
    for (module, imported) in imports {
        for (other, file) in imported.iter().filter(|(other, _)| reaches(other, module)) {
            cycles.push(format!("{} imports {other}, which leads back to {module}", file.display()));
        }
    }
    cycles
}

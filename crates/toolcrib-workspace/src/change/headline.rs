//! One line that says what a change does, for a person who is asked to approve it.
//!
//! A client may show only the first lines of a question, and those of a diff say little: `--- /dev/null`.

use toolcrib_core::git::quoted;
use toolcrib_core::text::first_few;

use super::Context;
use crate::history::Step;

const MAX_NAMED_PATHS: usize = 3;

/// Such as `delete a.py; change b.py, c.py, d.py and 2 more`, with a line break. What can lose most comes first.
pub fn headline(context: &Context, steps: &[Step]) -> String {
    let has_only_directories = steps.iter().all(Step::is_about_a_directory);
    let named = steps
        .iter()
        .filter(|step| has_only_directories || !step.is_about_a_directory() || matches!(step, Step::Rename { .. }));

    let mut groups = ["delete", "change", "move", "create"].map(|verb| (verb, Vec::new()));
    for step in named {
        let name = |path| quoted(&context.shown(path)).into_owned();
        match step {
            Step::Set { path, after, .. } if after.is_absent() => groups[0].1.push(name(&path.0)),
            Step::Set { path, before, .. } if !before.is_absent() => groups[1].1.push(name(&path.0)),
            Step::Rename { from, to, .. } => groups[2].1.push(format!("{} to {}", name(&from.0), name(&to.0))),
            Step::Set { path, .. } => groups[3].1.push(name(&path.0)),
        }
    }

    let used = groups.iter().filter(|(_, names)| !names.is_empty());
    let parts: Vec<String> =
        used.map(|(verb, names)| format!("{verb} {}", first_few(names, MAX_NAMED_PATHS, names.len()))).collect();
    if parts.is_empty() { String::new() } else { parts.join("; ") + "\n" }
}

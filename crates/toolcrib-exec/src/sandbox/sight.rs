//! Tells a failure that the sandbox caused from one that it did not, and names the grant that would cure it.

use std::path::{Path, PathBuf};

use toolcrib_core::text::shorten;

use super::view::Mount;

const UNSEEN: [&str; 4] = ["No such file or directory", "Permission denied", "ENOENT", "EACCES"];
const READ_ONLY: [&str; 4] = ["Device or resource busy", "Read-only file system", "read-only file system", "EROFS"];
/// Every sandbox has its own of these, or the host's.
const EVERYWHERE: [&str; 5] = ["/proc", "/dev", "/sys", "/tmp", "/var/run"];

/// What a sandboxed program could see.
pub enum Sight {
    Snippet,
    Command { mounts: Vec<(PathBuf, Mount)>, cwd: PathBuf },
}

impl Sight {
    /// It goes by the words alone. Were it to look, a program could learn from it what exists outside.
    pub fn explain(&self, last_words: &str) -> Option<String> {
        let says = |line: &str, phrases: &[&str]| phrases.iter().any(|phrase| line.contains(phrase));
        let mut complaints = last_words.lines().rev().filter(|line| says(line, &UNSEEN) || says(line, &READ_ONLY));
        let Self::Command { mounts, cwd } = self else {
            let rule = "a snippet sees only the workspace files named in `files`, and writes only in its own directory";
            return complaints.next().map(|_| rule.to_owned());
        };
        complaints.find_map(|line| {
            let is_write = says(line, &READ_ONLY);
            let words = line.rsplit(|c: char| c.is_whitespace() || "'\"`‘’:,()".contains(c));
            let mut paths = words.filter(|word| word.len() > 1 && word.starts_with(['/', '.']) || word.contains('/'));
            let word = paths.next()?;
            let path = cwd.join(word);
            let mut around = mounts.iter().rev().filter(|(outer, _)| path.starts_with(outer)).map(|(_, mount)| *mount);
            let (mount, word) = (around.next(), shorten(word, 200));
            let is_in_writable = around.any(|outer| outer == Mount::Write);
            let cure = |list: &str| format!("the user can add it to `grants.commands.{list}_paths`");
            match mount {
                Some(Mount::Write) => None,
                Some(Mount::Hide) if is_in_writable => {
                    Some(format!("{word} is on the deny list (`deny_paths`), so it is empty and read-only here"))
                }
                Some(Mount::Read) if is_in_writable && is_write => {
                    Some(format!("{word} is kept read-only here; ask the user to make this change"))
                }
                _ if is_write || (mount == Some(Mount::Read) && line.contains("Permission denied")) => {
                    Some(format!("the sandbox cannot write {word}; {}", cure("write")))
                }
                Some(Mount::Read) => None,
                _ if EVERYWHERE.iter().any(|place| path.starts_with(Path::new(place))) => None,
                _ => Some(format!("the sandbox does not show {word}; if it exists, {}", cure("read"))),
            }
        })
    }
}

/// What a failed command that printed `text` would be told.
#[cfg(fuzzing)]
pub fn explain_failure(text: &str) -> Option<String> {
    let mounts = [("/usr", Mount::Read), ("/w", Mount::Write), ("/w/.env", Mount::Hide)];
    Sight::Command { mounts: mounts.map(|(path, mount)| (path.into(), mount)).into(), cwd: "/w".into() }.explain(text)
}

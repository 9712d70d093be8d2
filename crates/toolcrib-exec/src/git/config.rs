//! Which of a repository's settings git gets to see, and the stand-in directory that shows it only those.
//!
//! A repository's configuration can name programs for git to run: a pager, a filter, a file monitor, and more with
//! each release. Git has no switch to ignore it. But it reads that file from the common directory, which a variable can
//! move. So git is pointed at a private directory that has a filtered `config`, and links to everything else:
//!
//! ```text
//! GIT_COMMON_DIR=/tmp/toolcrib-git-x/.git
//!     config                      only the keys in HARMLESS
//!     objects -> /work/.git/objects
//!     refs    -> /work/.git/refs  …
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use toolcrib_workspace::git::{Key, key_fits};

use super::decode::records;

/// Keys that describe data and name no program, and no file whose content git would repeat. `*` stands for any
/// subsection or any name.
const HARMLESS: &str = "core.repositoryformatversion core.filemode core.symlinks core.ignorecase \
    core.precomposeunicode core.autocrlf core.eol core.safecrlf core.checkroundtripencoding core.logallrefupdates \
    core.sharedrepository core.sparsecheckout core.sparsecheckoutcone core.splitindex core.untrackedcache \
    core.trustctime core.checkstat core.ignorestat core.abbrev core.compression core.loosecompression \
    core.bigfilethreshold core.excludesfile core.preloadindex core.commitgraph core.multipackindex core.fsync \
    core.fsyncmethod extensions.* feature.manyfiles index.version index.sparse index.skiphash index.threads user.name \
    user.email user.useconfigonly author.name author.email committer.name committer.email diff.*.xfuncname \
    diff.*.funcname diff.*.binary diff.renamelimit status.renamelimit branch.autosetupmerge branch.autosetuprebase \
    branch.*.remote branch.*.merge remote.*.url remote.*.fetch remote.*.lfsurl lfs.url lfs.storage";

/// These would bring back lazy fetches and a second configuration file. Git itself refuses extensions it doesn't know.
const UNWANTED_EXTENSIONS: [&str; 2] = ["extensions.partialclone", "extensions.worktreeconfig"];

/// Whether and with which key to sign. They hold only while the program that signs is the operator's.
const SIGNING: [&str; 3] = ["commit.gpgsign", "gpg.format", "user.signingkey"];

/// What git looks for in the common directory, apart from `config` and `hooks`.
const SHARED: [&str; 10] =
    ["HEAD", "objects", "refs", "packed-refs", "reftable", "logs", "info", "shallow", "worktrees", "lfs"];

pub struct Setting {
    /// From the repository, or a file that it includes, and not from the system or the user.
    pub from_repository: bool,
    pub key: String,
    /// `None` for a bare key, which means true.
    pub value: Option<Vec<u8>>,
}

/// Every setting in force, in the order in which git reads them.
pub struct GitConfig(pub Vec<Setting>);

impl GitConfig {
    /// Parses the output of `git config --list --show-scope -z`.
    pub fn parse(listing: &[u8]) -> Self {
        let mut fields = records(listing);
        let mut settings = Vec::new();
        while let (Some(scope), Some(entry)) = (fields.next(), fields.next()) {
            // These are the runner's own overrides.
            if scope == b"command" {
                continue;
            }

            let mut parts = entry.splitn(2, |byte| *byte == b'\n');
            settings.push(Setting {
                from_repository: !matches!(scope, b"system" | b"global"),
                key: String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned(),
                value: parts.next().map(<[u8]>::to_vec),
            });
        }
        Self(settings)
    }

    /// The value that plain git would use.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.0.iter().rfind(|setting| setting.key == key)?.value.as_deref()
    }

    /// The keys that the repository sets to something other than the operator's value.
    fn overridden(&self) -> impl Iterator<Item = &str> {
        let last = |from_repository: bool| -> BTreeMap<&str, &Option<Vec<u8>>> {
            let side = self.0.iter().filter(|setting| setting.from_repository == from_repository);
            side.map(|setting| (setting.key.as_str(), &setting.value)).collect()
        };
        let operators = last(false);
        last(true).into_iter().filter(move |(key, value)| operators.get(key) != Some(value)).map(|(key, _)| key)
    }

    /// The filters whose programs the repository chose.
    pub fn own_filters(&self) -> BTreeSet<&str> {
        let filters = self.overridden().filter_map(|key| key.strip_prefix("filter.")?.rsplit_once('.'));
        filters.filter(|(_, part)| matches!(*part, "clean" | "smudge" | "process")).map(|(name, _)| name).collect()
    }

    /// Whether the repository chose a program to sign with.
    pub fn has_own_signer(&self) -> bool {
        self.overridden().any(|key| key.starts_with("gpg.") && (key.ends_with("program") || key.ends_with("command")))
    }

    pub fn is_partial_clone(&self) -> bool {
        self.0.iter().any(|setting| setting.key.ends_with(".promisor") || setting.key == "extensions.partialclone")
    }

    /// A configuration file with the repository's harmless settings.
    fn harmless_file(&self) -> Vec<u8> {
        let may_sign = !self.has_own_signer();
        let mut file = Vec::new();
        for Setting { key, value, .. } in self.0.iter().filter(|setting| setting.from_repository) {
            let Some(Key { section, subsection, name }) = Key::parse(key) else { continue };
            if !(is_harmless(key) || (may_sign && SIGNING.contains(&key.as_str()))) {
                continue;
            }

            file.extend(format!("[{section}").bytes());
            if let Some(subsection) = subsection {
                file.push(b' ');
                push_quoted(&mut file, subsection.as_bytes());
            }
            file.extend(format!("]\n\t{name}").bytes());
            if let Some(value) = value {
                file.push(b'=');
                push_quoted(&mut file, value);
            }
            file.push(b'\n');
        }
        file
    }

    /// Makes `stand_in`, so that it can be `GIT_COMMON_DIR` in place of `common`: the same data, other settings.
    pub fn write_stand_in(&self, stand_in: &Path, common: &Path) -> std::io::Result<()> {
        std::fs::create_dir(stand_in)?;
        std::fs::write(stand_in.join("config"), self.harmless_file())?;
        for name in SHARED {
            std::os::unix::fs::symlink(common.join(name), stand_in.join(name))?;
        }
        Ok(())
    }
}

fn is_harmless(key: &str) -> bool {
    !UNWANTED_EXTENSIONS.contains(&key) && key_fits(key, HARMLESS)
}

fn push_quoted(file: &mut Vec<u8>, text: &[u8]) {
    file.push(b'"');
    for byte in text {
        match byte {
            b'\n' => file.extend(b"\\n"),
            b'"' | b'\\' => file.extend([b'\\', *byte]),
            _ => file.push(*byte),
        }
    }
    file.push(b'"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_or_a_subsection_cannot_smuggle_in_another_key() {
        let config = GitConfig::parse(
            b"local\0user.name\nx\"\n[core]\nfsmonitor=evil\\\0local\0branch.a\"][core]x.remote\n.\0\
              local\0core.fsmonitor\nevil\0local\0core.filemode\0global\0user.email\nme\0",
        );
        let expected = "[user]\n\tname=\"x\\\"\\n[core]\\nfsmonitor=evil\\\\\"\n\
                        [branch \"a\\\"][core]x\"]\n\tremote=\".\"\n[core]\n\tfilemode\n";
        assert_eq!(String::from_utf8_lossy(&config.harmless_file()), expected);
    }

    #[test]
    fn a_filter_is_the_repositorys_own_unless_the_operator_defines_the_same() {
        let config = GitConfig::parse(
            b"global\0filter.lfs.clean\nlfs\0global\0filter.swapped.clean\na\0local\0filter.lfs.clean\nlfs\0\
              local\0filter.swapped.clean\nb\0worktree\0filter.a.b.smudge\nc\0local\0filter.idle.required\ntrue\0",
        );
        assert_eq!(Vec::from_iter(config.own_filters()), ["a.b", "swapped"]);
    }
}

//! Which of a repository's settings can be written without making git run anything later.
//!
//! Git gains settings that name programs with each release, so this is a list of what is known to be harmless, and all
//! else is refused.

use super::config::Setting;

/// See [`key_fits`] for the form.
const HARMLESS: &str = "core.repositoryformatversion core.filemode core.bare core.symlinks core.ignorecase \
    core.precomposeunicode core.autocrlf core.eol core.safecrlf core.logallrefupdates core.sharedrepository \
    core.sparsecheckout core.sparsecheckoutcone core.splitindex core.untrackedcache core.trustctime core.checkstat \
    core.abbrev core.compression core.quotepath core.longpaths core.whitespace core.commentchar core.preloadindex \
    core.commitgraph core.multipackindex core.fsync core.excludesfile extensions.* feature.* index.* pack.* repack.* \
    user.name user.email user.useconfigonly user.signingkey author.* committer.* advice.* color.* color.*.* column.* \
    status.* log.* grep.* i18n.* rerere.* blame.ignorerevsfile init.defaultbranch gpg.format \
    branch.* branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base \
    branch.*.gh-merge-base checkout.defaultremote checkout.guess remote.*.fetch remote.*.push remote.*.mirror \
    remote.*.prune remote.*.prunetags remote.*.tagopt remote.*.promisor remote.*.partialclonefilter \
    remote.*.followremotehead remote.*.gh-resolved push.default push.autosetupremote push.followtags \
    push.recursesubmodules pull.rebase pull.ff fetch.prune fetch.prunetags fetch.recursesubmodules fetch.parallel \
    merge.ff merge.conflictstyle merge.autostash merge.log merge.renamelimit rebase.autosquash rebase.autostash \
    rebase.updaterefs diff.algorithm diff.renames diff.renamelimit diff.context diff.colormoved diff.noprefix \
    diff.mnemonicprefix diff.submodule diff.ignoresubmodules commit.gpgsign commit.verbose commit.cleanup tag.gpgsign \
    tag.sort gc.auto gc.autodetach maintenance.auto receive.denycurrentbranch receive.denynonfastforwards \
    receive.denydeletes submodule.active submodule.recurse submodule.*.active submodule.*.branch submodule.*.ignore \
    submodule.*.fetchrecursesubmodules worktree.guessremote worktree.userelativepaths lfs.repositoryformatversion \
    lfs.*.access lfs.*.locksverify";

/// These hold the address of a repository. Git takes one in place of a remote's name too.
const ADDRESSES: &str =
    "remote.*.url remote.*.pushurl remote.pushdefault submodule.*.url branch.*.remote branch.*.pushremote";

/// Whether a key fits one of `patterns`, which are set apart by spaces. Each is `section.name` or `section.*.name`, and
/// its name may be `*` too.
pub fn key_fits(key: &str, patterns: &str) -> bool {
    let Some(key) = Key::parse(key) else { return false };
    patterns.split_whitespace().filter_map(Key::parse).any(|pattern| {
        key.section == pattern.section
            && key.subsection.is_some() == pattern.subsection.is_some()
            && (key.name == pattern.name || pattern.name == "*")
    })
}

/// The parts of `section.name` or `section.subsection.name`. Only the subsection may hold dots.
pub struct Key<'a> {
    pub section: &'a str,
    pub subsection: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Key<'a> {
    pub fn parse(key: &'a str) -> Option<Self> {
        let (section, rest) = key.split_once('.')?;
        Some(match rest.rsplit_once('.') {
            Some((subsection, name)) => Self { section, subsection: Some(subsection), name },
            None => Self { section, subsection: None, name: rest },
        })
    }
}

impl Setting {
    pub fn is_harmless(&self) -> bool {
        let value = self.value.as_deref().unwrap_or_default();
        if key_fits(&self.key, ADDRESSES) {
            // `helper::address` names a program, and a dash would make an option of the address.
            let scheme = value.split(|byte| matches!(byte, b'/' | b'[')).next().unwrap_or_default();
            return !value.starts_with(b"-") && !scheme.windows(2).any(|pair| pair == b"::");
        }
        if key_fits(&self.key, "submodule.*.update") {
            return !value.starts_with(b"!");
        }
        key_fits(&self.key, HARMLESS)
    }
}

#[cfg(test)]
mod tests {
    use crate::git::Config;

    #[test]
    fn a_setting_that_names_a_program_or_another_file_is_not_harmless() {
        let is_harmless = |text: &str| Config::parse(text.as_bytes()).settings[0].is_harmless();
        for text in [
            "[remote \"a.b\"] url = ../r.git",
            "[remote \"a\"] url = ssh://[::1]/r",
            "[branch \"main\"] remote = origin",
            "[submodule \"a\"] update = rebase",
        ] {
            assert!(is_harmless(text), "{text}");
        }
        for text in [
            "[Core] FsMonitor = x",
            "[core] hooksPath = x",
            "[include] path = x",
            "[includeIf \"gitdir:/\"] path = x",
            "[alias] st = !x",
            "[remote \"a\"] url = ext::x",
            "[remote \"a\"] uploadpack = x",
            "[branch \"a\"] remote = ext::x",
            "[branch \"a\"] mergeoptions = -s x",
            "[submodule \"a\"] update = !x",
            "[filter \"a\"] clean = x",
            "[hook \"a\"] command = x",
            "[a-setting-of-next-year] name = x",
        ] {
            assert!(!is_harmless(text), "{text}");
        }
    }
}

//! Seatbelt, the sandbox of macOS.
//!
//! The policy becomes a profile for `sandbox-exec` that denies by default, with one rule for each mount. The profile
//! has never been given to a Mac: its tests check only its text.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use toolcrib_core::Result;
use toolcrib_core::config::SandboxRuntime;
use toolcrib_sys::platform::IS_MACOS;
use toolcrib_workspace::classifier::protection::CLIENT_SETTINGS;

use super::{Backend, Candidate, Features, Found, Promises, Translation};
use crate::command::Command;
use crate::policy::{Access, Files, Mount, Network};
use crate::scratch;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem ipc-posix-shm)
; These two change a file through a descriptor that was opened for reading.
(deny system-fcntl (fcntl-command 80 110))
(allow system-socket (socket-domain AF_UNIX))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
; The JVM asks these about the processor and about power.
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow file-read-metadata)
; Installed JDKs, and the record that Xcode's licence was accepted.
(allow file-read* file-map-executable (subpath "/Library/Java") (subpath "/Library/Preferences"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (subpath "/dev/fd"))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
; Terminals that the code opens itself, and not the user's.
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-read* file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"#;

const NETWORK: &str = r#"(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
(allow mach-lookup (global-name "com.apple.networkd") (global-name "com.apple.SystemConfiguration.configd"))
"#;

/// A Mac has only one loopback, so this also leads to the user's own servers.
const LOOPBACK: &str = r#"(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

pub const CANDIDATE: Candidate = Candidate {
    runtime: SandboxRuntime::SandboxExec,
    suits_this_system: IS_MACOS,
    fix: "run toolcrib outside any other sandbox, and check `sandbox_seatbelt_profile`",
    find: |_| Box::pin(find()),
};

struct Seatbelt;

async fn find() -> Found {
    if IS_MACOS { Ok(Arc::new(Seatbelt)) } else { Err("it exists only on macOS".to_owned()) }
}

impl Backend for Seatbelt {
    fn features(&self) -> Features {
        Features { can_mask: true, ..Features::default() }
    }

    fn translate(&self, command: &mut Command, translation: &Translation) -> Result<()> {
        let Translation { policy, scratch, tmp, config, .. } = translation;
        let network = network_rules(policy.network, policy.kind.grant(config).loopback);
        let suffix = user_directory_suffix(tmp);
        let rules = network.to_owned() + &user_directory_rule(&suffix);
        command.set_variable("DIRHELPER_USER_DIR_SUFFIX", suffix);

        let mut args = profile(&policy.files, &rules, config.sandbox_seatbelt_profile.as_deref());
        // An operator's own profile can refer to these.
        args.extend(parameter("SCRATCH", &scratch.work()));
        args.extend(parameter("TMP", tmp));
        args.extend(parameter("CWD", &command.cwd));
        args.push("--".into());
        command.wrap_in(PROGRAM, args);
        Ok(())
    }

    fn promises(&self, _has_namespaces: bool) -> Promises {
        Promises {
            enforces: "files, network, memory, processes, git's hooks and config, denied files",
            shortfalls: vec![
                "memory and processes are checked every 250 ms; threads and processors are not capped",
                "there is no loopback without the `loopback` grant, and a process that detaches itself can outlive its call",
            ],
        }
    }
}

fn network_rules(network: Network, has_loopback: bool) -> &'static str {
    match network {
        Network::Host => NETWORK,
        _ if has_loopback => LOOPBACK,
        _ => "",
    }
}

/// Apple's programs, such as `mktemp`, pass over `TMPDIR` for the user's directories in /var/folders, which all of the
/// user's programs share. Given a suffix, they use a subdirectory of that name in each.
fn user_directory_suffix(tmp: &Path) -> String {
    format!("{}{}", scratch::PREFIX, &blake3::hash(tmp.as_os_str().as_encoded_bytes()).to_hex()[..16])
}

fn user_directory_rule(suffix: &str) -> String {
    format!("(allow file-read* file-write* (regex #\"^/private/var/folders/[^/]+/[^/]+/[0CT]/{suffix}(/|$)\"))\n")
}

/// The arguments that give the profile, with `rules` before those for the files.
///
/// Paths are parameters and never part of the profile's text, so no name can change its meaning. Later rules win.
fn profile(files: &Files, rules: &str, own_profile: Option<&Path>) -> Vec<OsString> {
    if let Some(file) = own_profile {
        return vec!["-f".into(), file.into()];
    }

    let mut profile = BASE.to_owned() + rules;
    let mut args = Vec::new();
    for (index, Mount { path, access }) in files.mounts().iter().enumerate() {
        let name = format!("P{index}");
        let beneath = format!("(subpath (param \"{name}\"))");
        profile += &match access {
            Access::Hidden => format!("(deny file-read-data file-write* {beneath})\n"),
            Access::Read => format!("(allow file-read* file-map-executable {beneath})\n(deny file-write* {beneath})\n"),
            Access::Write if files.pinned.contains(path) => {
                format!("(deny file-write-unlink (literal (param \"{name}\")))\n")
            }
            Access::Write => format!(
                "(allow file-read* file-map-executable file-write* {beneath})\n\
                 (allow network-bind network-inbound (local unix-socket {beneath}))\n\
                 (allow network-outbound (remote unix-socket {beneath}))\n"
            ),
        };
        args.extend(parameter(&name, path));
    }

    for (index, project) in files.projects.iter().enumerate() {
        let name = format!("R{index}");
        let beneath =
            |pattern: String| format!(r#"(regex (string-append "^" (regex-quote (param "{name}")) "{pattern}"))"#);
        let sample = r#"(require-not (regex #"/hooks/[^/]+[.]sample$"))"#;
        profile += &format!("(deny file-write* (require-all {} {sample}))\n", beneath(of_git()));
        profile += &format!("(deny file-write* {})\n", beneath(of_clients()));
        profile += &format!("(deny file-write-create {})\n", beneath(on_the_way()));
        args.extend(parameter(&name, project));
    }
    args.extend(["-p".into(), profile.into()]);
    args
}

// What would run later, outside the sandbox, as patterns for what follows a project's path. Unlike the rules for mounts,
// they also hold for a path that does not exist yet.

fn of_git() -> String {
    let names = any_of(["hooks", "config", "config.worktree", "commondir"]);
    format!("(/.*)?/{}(/{}/.+)?/{names}(/|$)", any_of([".git"]), any_of(["modules", "worktrees"]))
}

fn of_clients() -> String {
    format!("/{}(/|$)", any_of(CLIENT_SETTINGS))
}

/// The directories that hold those. One could be filled under another name, and then renamed.
fn on_the_way() -> String {
    let holders: BTreeSet<&str> = CLIENT_SETTINGS.iter().filter_map(|path| Some(path.split_once('/')?.0)).collect();
    format!("((/.*)?/{}|/{})$", any_of([".git"]), any_of(holders))
}

/// A pattern for each of `names` in any letter case, since a Mac's disk usually ignores that.
fn any_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let class = |letter: char| format!("[{letter}{}]", letter.to_ascii_uppercase());
    let patterns: Vec<String> = names.into_iter().map(|name| name.chars().map(class).collect()).collect();
    format!("({})", patterns.join("|"))
}

fn parameter(name: &str, path: &Path) -> [OsString; 2] {
    let mut pair = OsString::from(format!("{name}="));
    pair.push(path);
    ["-D".into(), pair]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(files: &Files, network: Network, own_profile: Option<&Path>) -> Vec<String> {
        profile(files, network_rules(network, false), own_profile)
            .into_iter()
            .map(|arg| arg.into_string().unwrap())
            .collect()
    }

    #[test]
    fn denies_by_default_and_keeps_paths_out_of_the_profile() {
        let odd = "/work\")(allow default)";
        let mut files = Files::default();
        files.installed.push("/usr".into());
        files.write.push(odd.into());
        files.frozen.push(format!("{odd}/.git/hooks").into());
        files.masked.push(format!("{odd}/.env").into());
        let mut args = texts(&files, Network::Off, None);
        let profile = args.pop().unwrap();
        let expected = format!("-D|P0=/usr|-D|P1={odd}|-D|P2={odd}/.env|-D|P3={odd}/.git/hooks|-p");
        assert_eq!(args.join("|"), expected);
        assert!(profile.starts_with("(version 1)\n(deny default)\n"));
        assert!(
            !profile.contains("allow default") && !profile.contains("(remote ip") && !profile.contains("(local ip")
        );
        // Sockets only where it can write.
        assert_eq!(profile.matches("unix-socket").count(), 2);
        assert!(profile.contains(r#"(local unix-socket (subpath (param "P1")))"#));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
        let at = |rule: &str| profile.find(rule).unwrap();
        let writable = at(r#"file-map-executable file-write* (subpath (param "P1"))"#);
        assert!(writable < at(r#"(deny file-read-data file-write* (subpath (param "P2")))"#));
        assert!(writable < at(r#"(deny file-write* (subpath (param "P3")))"#));
    }

    #[test]
    fn what_would_run_later_is_denied_by_its_name() {
        let holds = |pattern: String, path: &str| regex::Regex::new(&format!("^{pattern}")).unwrap().is_match(path);
        for path in
            ["/.git/hooks", "/a/.GIT/Hooks/pre-commit", "/.git/modules/a/b/config", "/.git/worktrees/a/commondir"]
        {
            assert!(holds(of_git(), path), "{path}");
        }
        for path in ["/.git/index", "/.git/refs/heads/config", "/src/hooks/use.js", "/.git/config.lock"] {
            assert!(!holds(of_git(), path), "{path}");
        }
        assert!(holds(of_clients(), "/.Claude/settings.json") && holds(of_clients(), "/.codex/config.toml"));
        assert!(!holds(of_clients(), "/.github/workflows/ci.yml") && !holds(of_clients(), "/xmcp.json"));
        assert!(
            holds(on_the_way(), "/a/.git") && holds(on_the_way(), "/.vscode") && !holds(on_the_way(), "/.gitignore")
        );

        let mut files = Files::default();
        files.write.push("/work".into());
        files.projects.push("/work".into());
        let profile = texts(&files, Network::Off, None).pop().unwrap();
        assert!(profile.rfind("(allow ").unwrap() < profile.find(&of_git()).unwrap());
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
    }

    #[test]
    fn the_loopback_has_a_grant_of_its_own() {
        let rules = network_rules(Network::Off, true);
        assert_eq!(rules.matches(r#" ip "localhost:*")"#).count(), 2);
        assert_eq!(rules.matches(" ip").count(), 2);
    }

    #[test]
    fn of_the_users_temporary_directory_only_the_sessions_part_is_open() {
        let suffix = user_directory_suffix(Path::new("/one"));
        let rule = user_directory_rule(&suffix);
        let allowed = regex::Regex::new(rule.split('"').nth(1).unwrap()).unwrap();
        let in_temporary = |name: &str| allowed.is_match(&format!("/private/var/folders/ab/cdef/T/{name}"));
        assert!(in_temporary(&suffix) && in_temporary(&format!("{suffix}/tmp.1")));
        assert!(!in_temporary("tmp.1") && !in_temporary(&user_directory_suffix(Path::new("/two"))));
    }

    #[test]
    fn a_grant_opens_the_network_and_the_operators_profile_replaces_ours() {
        assert!(texts(&Files::default(), Network::Host, None)[1].contains("(allow network-outbound (remote ip)"));
        assert_eq!(texts(&Files::default(), Network::Host, Some("/etc/own.sb".as_ref())), ["-f", "/etc/own.sb"]);
    }
}

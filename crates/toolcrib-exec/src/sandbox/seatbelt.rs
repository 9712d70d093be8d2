//! Seatbelt, the sandbox of macOS.

use std::ffi::OsString;
use std::path::Path;

use toolcrib_core::Config;

use super::Job;
use super::view::{Mount, View};

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
; The JVM asks these about the processor and about power.
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow file-read-metadata)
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

/// The arguments of `sandbox-exec`.
pub fn arguments(job: &Job, config: &Config) -> Vec<OsString> {
    let mut args = policy(&job.view, job.network, config.sandbox_seatbelt_profile.as_deref());
    let named = [("SCRATCH", job.scratch.work()), ("TMP", job.tmp.clone()), ("CWD", job.cwd.clone())];
    args.extend(named.iter().flat_map(|(name, path)| parameter(name, path)));
    args.extend(["--".into(), job.program.clone().into()]);
    args.extend(job.args.iter().cloned());
    args
}

/// Paths are parameters and never part of the profile's text, so no name can change its meaning. Later rules win.
fn policy(view: &View, network: bool, own_profile: Option<&Path>) -> Vec<OsString> {
    if let Some(file) = own_profile {
        return vec!["-f".into(), file.into()];
    }
    let mut profile = BASE.to_owned() + if network { NETWORK } else { "" };
    let mut args = Vec::new();
    for (index, (path, mount)) in view.mounts(true).iter().enumerate() {
        let name = format!("P{index}");
        let beneath = format!("(subpath (param \"{name}\"))");
        profile += &match mount {
            Mount::Hide => format!("(deny file-read-data file-write* {beneath})\n"),
            Mount::Read => format!("(allow file-read* file-map-executable {beneath})\n(deny file-write* {beneath})\n"),
            Mount::Write if view.pinned.contains(path) => {
                format!("(deny file-write-unlink (literal (param \"{name}\")))\n")
            }
            Mount::Write => format!("(allow file-read* file-map-executable file-write* {beneath})\n"),
        };
        args.extend(parameter(&name, path));
    }
    args.extend(["-p".into(), profile.into()]);
    args
}

fn parameter(name: &str, path: &Path) -> [OsString; 2] {
    let mut pair = OsString::from(format!("{name}="));
    pair.push(path);
    ["-D".into(), pair]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(view: &View, network: bool, own_profile: Option<&Path>) -> Vec<String> {
        policy(view, network, own_profile).into_iter().map(|arg| arg.into_string().unwrap()).collect()
    }

    #[test]
    fn denies_by_default_and_keeps_paths_out_of_the_profile() {
        let odd = "/work\")(allow default)";
        let mut view = View::default();
        view.installed.push("/usr".into());
        view.write.push(odd.into());
        view.frozen.push(format!("{odd}/.git/hooks").into());
        view.masked.push(format!("{odd}/.env").into());
        let mut args = texts(&view, false, None);
        let profile = args.pop().unwrap();
        let expected = format!("-D|P0=/usr|-D|P1={odd}|-D|P2={odd}/.env|-D|P3={odd}/.git/hooks|-p");
        assert_eq!(args.join("|"), expected);
        assert!(profile.starts_with("(version 1)\n(deny default)\n"));
        assert!(!profile.contains("allow default") && !profile.contains("network"));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
        let at = |rule: &str| profile.find(rule).unwrap();
        let writable = at(r#"file-map-executable file-write* (subpath (param "P1"))"#);
        assert!(writable < at(r#"(deny file-read-data file-write* (subpath (param "P2")))"#));
        assert!(writable < at(r#"(deny file-write* (subpath (param "P3")))"#));
    }

    #[test]
    fn a_grant_opens_the_network_and_the_operators_profile_replaces_ours() {
        assert!(texts(&View::default(), true, None)[1].contains("(allow network-outbound (remote ip)"));
        assert_eq!(texts(&View::default(), true, Some("/etc/own.sb".as_ref())), ["-f", "/etc/own.sb"]);
    }
}

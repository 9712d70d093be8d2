//! The log on stderr that `TOOLCRIB_LOG` asks for: a level such as `debug`, or a list such as `toolcrib_host=debug,warn`.

use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

/// The target that stands for all the backends.
const HOST: &str = "toolcrib_host";
/// The crates that the host is built from. Most events come from these.
const BENEATH_HOST: [&str; 3] = ["toolcrib_exec", "toolcrib_workspace", "toolcrib_sys"];

pub fn start() {
    let Some(wanted) = std::env::var("TOOLCRIB_LOG").ok().filter(|wanted| !wanted.is_empty()) else { return };
    let targets = match wanted.parse() {
        Ok(targets) => with_crates_beneath_host(targets),
        Err(error) => {
            return crate::warn(format_args!("warning: TOOLCRIB_LOG should be a level such as debug: {error}"));
        }
    };

    // Other crates log whole requests, keys and all.
    let only_our_own = filter_fn(|event| event.target().starts_with("toolcrib"));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines).with(targets).with(only_our_own).init();
}

/// Gives the host's level to each crate beneath it that has none of its own.
fn with_crates_beneath_host(targets: Targets) -> Targets {
    let level_of = |name: &str| targets.iter().find(|(target, _)| *target == name).map(|(_, level)| level);
    let Some(host_level) = level_of(HOST) else { return targets };
    let levels = BENEATH_HOST.map(|name| (name, level_of(name).unwrap_or(host_level)));
    targets.with_targets(levels)
}

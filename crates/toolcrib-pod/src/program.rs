//! The toolcrib binary that a pod is sent, with what it needs to run in any image.
//!
//! An image may have an older C library, another kind, or none. So the binary goes with the loader and the libraries that
//! it uses here, and a script starts it through those. Commands in the pod never see them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use tokio::process::Command;
use toolcrib_core::{Error, ErrorCode, Result};
use toolcrib_exec::helper;
use toolcrib_workspace::Site;

use crate::kubectl::own_program;
use crate::layout::TOP;

/// The number in an ELF header, the name in `uname -m`, and the name in Kubernetes.
const ARCHITECTURES: [(u16, &str, &str); 5] = [
    (62, "x86_64", "amd64"),
    (183, "aarch64", "arm64"),
    (21, "ppc64le", "ppc64le"),
    (243, "riscv64", "riscv64"),
    (258, "loongarch64", "loong64"),
];

pub struct Program {
    pub machine: &'static str,
    pub architecture: &'static str,
    /// Each with its name in the pod.
    pub files: Vec<(String, PathBuf)>,
    has_loader: bool,
}

impl Program {
    /// `named` is the operator's `pod.binary`.
    pub async fn find(site: &Site, named: Option<&Path>) -> Result<Self> {
        let binary = named.map_or_else(|| helper::program_for_forks(site), |named| Ok(named.to_owned()))?;
        let shown = if named.is_some() { binary.display().to_string() } else { "this toolcrib".to_owned() };
        let mut header = [0; 20];
        let read = File::open(&binary).and_then(|mut file| file.read_exact(&mut header));
        read.map_err(|error| needs_binary(&format!("{shown} cannot be read: {error}")))?;

        let number = u16::from_le_bytes([header[18], header[19]]);
        let known = ARCHITECTURES.into_iter().find(|(known, ..)| header.starts_with(b"\x7fELF") && *known == number);
        let (_, machine, architecture) = known.ok_or_else(|| needs_binary(&format!("{shown} is no Linux program")))?;

        // For a static binary, or one of another architecture, this lists nothing.
        let mut files = Vec::new();
        if let Some(ldd) = own_program(site, "ldd")?
            && let Ok(listed) = Command::new(ldd).arg(&binary).env_remove("LD_PRELOAD").output().await
        {
            files = libraries(&String::from_utf8_lossy(&listed.stdout));
        }
        let has_loader = files.iter().any(|(name, _)| name == "loader");
        files.push(("toolcrib".to_owned(), binary));
        Ok(Self { machine, architecture, files, has_loader })
    }

    pub fn launcher(&self) -> String {
        let loader = if self.has_loader { format!("{TOP}/bin/loader --library-path {TOP}/bin") } else { String::new() };
        format!(
            "#!/bin/sh\n\
             [ -d \"$HOME\" ] && [ \"$HOME\" != / ] && [ -x \"$HOME\" ] || export HOME={TOP}/home\n\
             export GIT_CONFIG_GLOBAL={TOP}/home/.gitconfig\n\
             exec {loader} {TOP}/bin/toolcrib \"$@\"\n"
        )
    }
}

pub fn needs_binary(problem: &str) -> Error {
    ErrorCode::Unavailable.with(format!(
        "{problem}. Set `pod.binary` to a Linux build of this same toolcrib for the pod's architecture, best a static one"
    ))
}

/// Reads lines such as `libc.so.6 => /lib/libc.so.6 (0x…)`. The one that starts with a path is the loader's.
fn libraries(listing: &str) -> Vec<(String, PathBuf)> {
    let read = |line: &str| {
        let (entry, _address) = line.trim().rsplit_once(" (")?;
        let (name, path) = entry.split_once(" => ").unwrap_or((entry, entry));
        let name = if name.starts_with('/') { "loader" } else { name };
        path.starts_with('/').then(|| (name.to_owned(), path.into()))
    };
    listing.lines().filter_map(read).collect()
}

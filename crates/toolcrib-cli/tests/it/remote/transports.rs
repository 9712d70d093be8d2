//! The contract on this machine, over ssh and in a container.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{Ends, contract, merged};
use crate::sandbox::rig::Rig;
use crate::support::{BINARY, Ran, Workspace, eventually, have, is_root, skip};

const SSHD: &str = "/usr/sbin/sshd";

fn holds_through(command: Value, near: Workspace, far: &Workspace) {
    let (server, settings) = contract::downloads();
    let settings = near.write("../near.json", merged(settings, json!({"backend_command": command})).to_string());
    contract::holds(near.serve(&["--config", settings.to_str().unwrap()]), far, &server);
    assert!(near.snapshot().is_empty());
}

#[test]
fn the_contract_holds_locally() {
    if have(&contract::PROGRAMS) {
        let (workspace, (server, settings)) = (Workspace::new(), contract::downloads());
        let settings = workspace.write("../local.json", settings.to_string());
        contract::holds(workspace.serve(&["--config", settings.to_str().unwrap()]), &workspace, &server);
    }
}

/// An sshd on loopback that knows only keys made for this test.
struct Sshd {
    child: Child,
    port: u16,
}

impl Sshd {
    fn start(workspace: &Workspace) -> Self {
        let base = workspace.base.display();
        for key in ["host_key", "user_key"] {
            let mut keygen = Command::new("ssh-keygen");
            Ran::of(keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(workspace.base.join(key))).ok();
        }
        workspace.write("../known_hosts", format!("far {}", workspace.text("../host_key.pub")));
        if is_root() {
            // Root's sshd needs this empty directory, which only the system's service would make.
            std::fs::create_dir_all("/run/sshd").unwrap();
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {base}/host_key\nAuthorizedKeysFile {base}/user_key.pub\n\
             PidFile none\nStrictModes no\nUsePAM no\nAuthenticationMethods publickey\nDisableForwarding yes\n\
             PermitUserRC no\nSetEnv HOME={base}/home\n"
        );
        let (config, log) = (workspace.write("../sshd_config", config), workspace.write("../sshd.log", ""));
        let child = Command::new(SSHD).arg("-D").arg("-f").arg(config).arg("-E").arg(log).stdin(Stdio::null()).spawn();
        let mut sshd = Self { child: child.unwrap(), port };
        eventually("sshd listens", || {
            let log = workspace.text("../sshd.log");
            assert!(sshd.child.try_wait().unwrap().is_none(), "sshd ended: {log}");
            log.contains("Server listening")
        });
        sshd
    }

    /// Writes a client configuration that names this server `far`, and returns its path.
    fn client_config(&self, workspace: &Workspace) -> String {
        let (base, port) = (workspace.base.display(), self.port);
        let config = format!(
            "HostName 127.0.0.1\nPort {port}\nHostKeyAlias far\nIdentityFile {base}/user_key\nIdentitiesOnly yes\n\
             IdentityAgent none\nUserKnownHostsFile {base}/known_hosts\nGlobalKnownHostsFile none\nBatchMode yes\n"
        );
        workspace.write("../ssh_config", config).display().to_string()
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn the_contract_holds_over_ssh() {
    if !Path::new(SSHD).exists() {
        return skip("sshd is not installed");
    }
    if !have(&contract::PROGRAMS) || !have(&["ssh", "ssh-keygen"]) {
        return;
    }
    let ends = Ends::new(&[]);
    let sshd = Sshd::start(&ends.far);
    let (client, settings) = (sshd.client_config(&ends.far), ends.configure_far(contract::settings()));
    holds_through(json!(["ssh", "-F", client, "far", BINARY, "backend", "--config", settings]), ends.near, &ends.far);
    assert_eq!(ends.far.text("../sshd.log").matches("Accepted publickey").count(), 1);
}

/// Removes the test's container from the test's own storage.
struct Container<'a>(&'a Rig);

impl Drop for Container<'_> {
    fn drop(&mut self) {
        let mut podman = Command::new(self.0.workspace.base.join("podman/podman"));
        let _ = podman.args(["rm", "--force", "--time", "0", "far"]).output();
    }
}

#[test]
fn the_contract_holds_in_a_container() {
    let Some(rig) = Rig::new("docker", is_root(), &[]) else { return };
    let (far, base) = (&rig.workspace, rig.workspace.base.display());
    far.write("../far.json", merged(contract::settings(), json!({"state_dir": "/tmp/state"})).to_string());
    far.write("../decoy", "decoy");
    let _container = Container(&rig);
    rig.shell(&format!(
        "../podman/podman run --detach --name far --network none --pull never --ulimit nofile=1024:1024 \
         --ulimit nproc=1024:1024 -v /usr:/usr:ro -v {base}/toolcrib:/toolcrib:ro -v {base}/far.json:/far.json:ro \
         -v {base}/root:/project -v {base}/decoy:/decoy localhost/frame /bin/sleep 900"
    ));
    let podman = format!("{base}/podman/podman");
    let command = json!([podman, "exec", "-i", "far", "/toolcrib", "backend", "--root=/project", "--config=/far.json"]);
    holds_through(command, Workspace::new(), far);
}

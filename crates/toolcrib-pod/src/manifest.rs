//! The pod that a fork asks for. Unless the operator's template says otherwise, it passes the `restricted` Pod Security level.

use std::path::Path;

use serde_json::{Value, json};
use toolcrib_core::config::PodSettings;
use toolcrib_core::{ErrorCode, Result};

use crate::kubectl::Kubectl;
use crate::layout::{CONTAINER, TOP};

const VOLUME: &str = "toolcrib";
const USER: u32 = 1000;
/// Without a request, the scheduler would put every fork on one node.
const DEFAULT_REQUESTS: [(&str, &str); 2] = [("cpu", "100m"), ("memory", "256Mi")];
/// The container's first process. It reaps orphans, and ends at once when the pod is deleted.
const IDLE: &str = "trap 'exit 0' TERM; while :; do sleep 3600 & wait; done";

pub struct Wanted<'a> {
    pub fork: &'a str,
    pub image: &'a str,
    pub root: &'a Path,
    /// As Kubernetes names it.
    pub architecture: &'a str,
    pub settings: &'a PodSettings,
}

/// The manifest, without the pod's name.
pub async fn build(wanted: &Wanted<'_>, kubectl: &Kubectl) -> Result<Value> {
    let mut pod = defaults(wanted);
    if let Some(template) = &wanted.settings.template {
        let file = format!("--patch-file={}", template.display());
        let merged = kubectl.json(&["patch", "--local", "--filename=-", &file, "--output=json"], Some(&pod)).await;
        pod = merged.map_err(|reason| bad_template(&format!("{} cannot be used: {reason}", template.display())))?;
    }
    complete(pod, wanted).ok_or_else(|| bad_template("it removes the container `toolcrib`, or is no Pod"))
}

fn bad_template(problem: &str) -> toolcrib_core::Error {
    ErrorCode::BadArguments.with(format!(
        "setting `pod.template` is invalid: {problem}. Give a part of a Pod in YAML or JSON, starting at `metadata` or `spec`"
    ))
}

fn defaults(wanted: &Wanted) -> Value {
    let mount = |path: &Path, part: &str| json!({"name": VOLUME, "mountPath": path, "subPath": part});
    let mut mounts = vec![json!({"name": VOLUME, "mountPath": TOP}), mount(wanted.root, "project")];
    // In most images only root may pass through /root.
    if wanted.root.parent().is_some_and(|above| above.starts_with("/root")) {
        mounts.insert(1, mount("/root".as_ref(), "above"));
    }

    let label = name_part(wanted.fork);
    let same_architecture = json!({"key": "kubernetes.io/arch", "operator": "In", "values": [wanted.architecture]});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": CONTAINER, "labels": {"app.kubernetes.io/managed-by": "toolcrib", "toolcrib/fork": label}},
        "spec": {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": wanted.settings.deadline,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "seccompProfile": {"type": "RuntimeDefault"},
            },
            "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 100, "preference": {"matchExpressions": [same_architecture]}},
            ]}},
            "volumes": [{"name": VOLUME, "emptyDir": {}}],
            "containers": [{
                "name": CONTAINER,
                "command": ["/bin/sh", "-c", IDLE],
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
                "volumeMounts": mounts,
            }],
        },
    })
}

/// Adds what wins over the template, and what depends on it.
fn complete(mut pod: Value, wanted: &Wanted) -> Option<Value> {
    pod.get("metadata")?.as_object()?;
    let containers = pod.pointer_mut("/spec/containers")?.as_array_mut()?;
    let container = containers.iter_mut().find(|container| container["name"] == CONTAINER)?;
    container["image"] = wanted.image.into();

    let given = |kind: &str| container["resources"][kind].as_object().cloned().unwrap_or_default();
    let mut requests = given("requests");
    let mut limits = given("limits");
    requests.extend(wanted.settings.requests.iter().map(|(name, amount)| (name.clone(), json!(amount))));
    limits.extend(wanted.settings.limits.iter().map(|(name, amount)| (name.clone(), json!(amount))));
    for (name, amount) in DEFAULT_REQUESTS {
        // Kubernetes takes a limit for the request too.
        if !limits.contains_key(name) {
            requests.entry(name).or_insert(amount.into());
        }
    }
    container["resources"] = json!({"requests": requests, "limits": limits});

    // Kubernetes would make the project's directory as root, and git refuses a repository that another user owns.
    let prepare = json!({
        "name": "toolcrib-prepare",
        "image": wanted.image,
        "imagePullPolicy": container["imagePullPolicy"],
        "command": ["/bin/sh", "-c", format!("cd {TOP} && mkdir -p project above")],
        "securityContext": container["securityContext"],
        "resources": container["resources"],
        "volumeMounts": [{"name": VOLUME, "mountPath": TOP}],
    });
    let others = pod["spec"]["initContainers"].as_array().cloned().unwrap_or_default();
    pod["spec"]["initContainers"] = [prepare].into_iter().chain(others).collect();
    Some(pod)
}

/// As much of a fork's name as does for a label, and for a part of a pod's name.
pub fn name_part(fork: &str) -> String {
    let plain: String = fork.to_ascii_lowercase().replace(['_', '.'], "-").chars().take(40).collect();
    plain.trim_end_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built(root: &str, settings: Value, edit: impl FnOnce(&mut Value)) -> Option<Value> {
        let settings = serde_json::from_value(settings).unwrap();
        let wanted =
            Wanted { fork: "Fix_it-", image: "i", root: root.as_ref(), architecture: "a", settings: &settings };
        let mut pod = defaults(&wanted);
        edit(&mut pod);
        complete(pod, &wanted)
    }

    #[test]
    fn the_settings_beat_the_template_and_a_limit_replaces_the_default_request() {
        let pod = built("/p", json!({"limits": {"memory": "64Mi"}, "requests": {"cpu": "2"}}), |pod| {
            pod["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "1", "example.com/gpu": "1"}});
        });
        let expected = json!({"requests": {"cpu": "2", "example.com/gpu": "1"}, "limits": {"memory": "64Mi"}});
        let pod = pod.unwrap();
        assert_eq!(pod["spec"]["containers"][0]["resources"], expected);
        assert_eq!(pod["spec"]["initContainers"][0]["resources"], expected);
        assert_eq!(pod["metadata"]["labels"]["toolcrib/fork"], "fix-it");
    }

    #[test]
    fn a_project_in_roots_home_can_be_reached() {
        let mounted = |root| -> Vec<Value> {
            let pod = built(root, json!({}), |_| {}).unwrap();
            let mounts = pod["spec"]["containers"][0]["volumeMounts"].as_array().unwrap();
            mounts.iter().map(|mount| mount["mountPath"].clone()).collect()
        };
        assert_eq!(mounted("/root/a/b"), [TOP, "/root", "/root/a/b"]);
        assert_eq!(mounted("/rooted/a"), [TOP, "/rooted/a"]);
    }

    #[test]
    fn a_template_that_takes_the_container_away_is_refused() {
        assert!(built("/p", json!({}), |pod| pod["spec"]["containers"] = json!(["text"])).is_none());
        assert!(built("/p", json!({}), |pod| pod["metadata"] = json!("text")).is_none());
    }
}

//! Reads what has become of a pod from what `kubectl get` says of it.

use serde_json::Value;

use crate::layout::CONTAINER;

/// The reasons for which a container waits and will go on waiting.
const IMAGE_FAILURES: [&str; 5] =
    ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError"];
const START_FAILURES: [&str; 4] =
    ["CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff"];

/// A pod that cannot run comes with the cluster's own words for why.
#[derive(Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    Starting,
    Unschedulable(String),
    NoImage(String),
    CannotStart(String),
    /// How it ended, in words that follow its name.
    Ended(String),
}

impl Status {
    /// `pod` is `null` if there is none.
    pub fn of(pod: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().trim().trim_end_matches('.').to_owned();
        let status = &pod["status"];
        let list = |name: &str| status[name].as_array().into_iter().flatten();
        let condition = |kind: &str| list("conditions").find(|condition| condition["type"] == kind);

        if pod.is_null() {
            return Self::Ended("was deleted or evicted".to_owned());
        }
        if status["reason"] == "DeadlineExceeded" {
            return Self::Ended("reached its deadline".to_owned());
        }
        if let Some(eviction) = condition("DisruptionTarget").filter(|condition| condition["status"] == "True") {
            return Self::Ended(format!("was evicted ({})", text(&eviction["message"])));
        }
        if !pod["metadata"]["deletionTimestamp"].is_null() {
            return Self::Ended("was deleted".to_owned());
        }

        for container in list("initContainerStatuses").chain(list("containerStatuses")) {
            let waiting = &container["state"]["waiting"];
            let ended = &container["state"]["terminated"];
            if IMAGE_FAILURES.iter().any(|reason| waiting["reason"] == *reason) {
                return Self::NoImage(text(&waiting["message"]));
            }
            if START_FAILURES.iter().any(|reason| waiting["reason"] == *reason) {
                return Self::CannotStart(text(&waiting["message"]));
            }
            if ended["reason"] == "StartError" {
                return Self::CannotStart(text(&ended["message"]));
            }
            if container["name"] == CONTAINER && !container["state"]["running"].is_null() {
                return Self::Running;
            }
            if container["name"] == CONTAINER && !ended.is_null() && status["reason"].is_null() {
                let ran_out = ended["reason"] == "OOMKilled";
                let how = if ran_out {
                    "ran out of memory".to_owned()
                } else {
                    format!("ended ({})", text(&ended["reason"]))
                };
                return Self::Ended(how);
            }
        }

        if status["phase"] == "Failed" || status["phase"] == "Succeeded" {
            let what = if status["reason"] == "Evicted" { "was evicted" } else { "ended" };
            let why = text(&status["message"]);
            return Self::Ended(if why.is_empty() { what.to_owned() } else { format!("{what} ({why})") });
        }
        match condition("PodScheduled").filter(|condition| condition["reason"] == "Unschedulable") {
            Some(condition) => Self::Unschedulable(text(&condition["message"])),
            None => Self::Starting,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The one-node cluster of the trials cannot be made to do these.
    #[test]
    fn a_pod_that_its_node_has_ended_says_why() {
        let container = |state: Value| json!([{"name": CONTAINER, "state": state}]);
        let killed = |reason: &str| container(json!({"terminated": {"reason": reason, "exitCode": 137}}));
        for (status, expected) in [
            (json!({"phase": "Failed", "containerStatuses": killed("OOMKilled")}), "ran out of memory"),
            (
                json!({"phase": "Failed", "reason": "Evicted", "message": "Low on disk. ", "containerStatuses": killed("Error")}),
                "was evicted (Low on disk)",
            ),
            (json!({"phase": "Failed", "reason": "OutOfcpu", "message": "No room"}), "ended (No room)"),
        ] {
            assert_eq!(Status::of(&json!({"status": status})), Status::Ended(expected.to_owned()));
        }
    }
}

//! Starts, replaces and deletes a fork's pod.
//!
//! A pod's name is saved before the pod is asked for. So however this process ends, `fork drop` knows what to delete.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::call::Event;
use toolcrib_core::text::shorten;
use toolcrib_core::{Call, Error, ErrorCode, Result};
use toolcrib_workspace::Site;
use toolcrib_workspace::fork::Fork;

use crate::fill::Filling;
use crate::kubectl::{Cluster, Kubectl};
use crate::manifest::{self, Wanted, name_part};
use crate::program::Program;
use crate::status::Status;

/// It leaves time to pull a large image.
const START_TIMEOUT: Duration = Duration::from_secs(900);
/// How long a deleted pod gets to go. One on a node that has failed takes minutes, and goes by itself.
const DELETE_PATIENCE: Duration = Duration::from_secs(15);
/// A node reports a container's end about a second late.
const STATUS_LAG: Duration = Duration::from_secs(4);

/// All that is needed to start a fork's pods, and which one it has now. This is part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    cluster: Cluster,
    manifest: Value,
    binary: Option<PathBuf>,
    /// In seconds.
    schedule_timeout: u64,
    /// The newest pod, which may not exist.
    name: String,
    /// It is set once that pod has the project.
    filled: Option<Filled>,
    /// What became of the last pod that had the project.
    loss: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Filled {
    /// Tells it from a later pod of the same name.
    uid: String,
    /// The toolcrib that it was sent.
    version: String,
    /// Its deadline, in seconds since the Unix epoch.
    ends: Option<u64>,
}

impl Plan {
    /// Finds all that can be wrong before anything is copied or started.
    pub async fn new(site: &Site, fork: &str, image: &str) -> Result<Self> {
        if image.trim().is_empty() {
            return Err(ErrorCode::BadArguments.with("a pod needs an image, such as python:3.12"));
        }
        let settings = &site.config.pod;
        let mut kubectl = Kubectl::for_new_fork(site).await?;
        let architecture = Program::find(site, settings.binary.as_deref()).await?.architecture;
        let wanted = Wanted { fork, image, root: site.jail.root_path()?, architecture, settings };
        let mut manifest = manifest::build(&wanted, &kubectl).await?;

        let in_template = manifest["metadata"].as_object_mut().and_then(|metadata| metadata.remove("namespace"));
        let in_template = in_template.and_then(|namespace| namespace.as_str().map(str::to_owned));
        kubectl.cluster.namespace = settings.namespace.clone().or(in_template).or(kubectl.cluster.namespace);
        kubectl.check_access().await?;

        Ok(Self {
            cluster: kubectl.cluster,
            manifest,
            binary: settings.binary.clone(),
            schedule_timeout: settings.schedule_timeout,
            name: String::new(),
            filled: None,
            loss: None,
        })
    }
}

/// A fork's pod, as it was recorded when this was made.
pub struct Pod {
    site: Site,
    pub fork: Fork,
    plan: Plan,
    /// This toolcrib's version, which the one in the pod must share.
    version: &'static str,
}

impl Pod {
    pub fn planned(site: &Site, fork: &Fork, plan: Plan, version: &'static str) -> Self {
        Self { site: site.clone(), fork: fork.clone(), plan, version }
    }

    /// `None` for a fork on this machine, and for one whose `fork new` was killed before it asked for a pod.
    pub fn of(site: &Site, fork: &Fork, version: &'static str) -> Result<Option<Self>> {
        Ok(fork.read_pod()?.map(|plan| Self::planned(site, fork, plan, version)))
    }

    pub fn name(&self) -> &str {
        &self.plan.name
    }

    pub fn kubectl(&self) -> Result<Kubectl> {
        Kubectl::new(&self.site, self.plan.cluster.clone())
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.plan.name == other.plan.name && self.plan.filled == other.plan.filled
    }

    /// Whether it was given the project, and a toolcrib that this one can talk to.
    pub fn is_filled(&self) -> bool {
        self.plan.filled.as_ref().is_some_and(|filled| filled.version == self.version)
    }

    pub fn has_other_version(&self) -> bool {
        self.plan.filled.is_some() && !self.is_filled()
    }

    /// What became of the pod before this one.
    pub fn earlier_loss(&self) -> String {
        self.plan.loss.clone().unwrap_or_else(|| "was never ready".to_owned())
    }

    pub fn time_left(&self) -> Option<Duration> {
        let ends = SystemTime::UNIX_EPOCH + Duration::from_secs(self.plan.filled.as_ref()?.ends?);
        Some(ends.duration_since(SystemTime::now()).unwrap_or_default())
    }

    /// How the pod has ended, or `None` if it still runs. Ask after a connection to it has failed.
    pub async fn find_loss(&self) -> Result<Option<String>> {
        let Some(filled) = &self.plan.filled else { return Ok(Some(self.earlier_loss())) };
        if self.has_other_version() {
            return Ok(Some("had another version of toolcrib".to_owned()));
        }

        let kubectl = self.kubectl()?;
        kubectl.check_same_cluster().await.map_err(unavailable)?;
        let began = Instant::now();
        loop {
            let pod = self.get(&kubectl).await?;
            match Status::of(&pod) {
                _ if !pod.is_null() && pod["metadata"]["uid"] != *filled.uid => {
                    return Ok(Some("was replaced by an empty one".to_owned()));
                }
                Status::Ended(loss) => return Ok(Some(loss)),
                _ if began.elapsed() > STATUS_LAG => return Ok(None),
                _ => pause(began).await,
            }
        }
    }

    async fn get(&self, kubectl: &Kubectl) -> Result<Value> {
        let pod = kubectl.json(&["get", "pod", self.name(), "--ignore-not-found", "--output=json"], None).await;
        pod.map_err(|reason| kubectl.no_access(&reason))
    }

    /// Call it under the fork's lock for its pod.
    pub async fn replace(&mut self, loss: String, call: &Call) -> Result<()> {
        self.plan.loss = Some(loss);
        self.plan.filled = None;
        self.fork.save_pod(&self.plan)?;
        self.delete().await?;
        self.start(call).await.map(drop)
    }

    /// Starts a pod and gives it the fork's files. After a failure or a cancellation there is no pod.
    /// It returns the files that were sent without their secrets.
    pub async fn start(&mut self, call: &Call) -> Result<Vec<String>> {
        let kubectl = self.kubectl()?;
        let program = Program::find(&self.site, self.plan.binary.as_deref()).await?;
        self.plan.name = format!("toolcrib-{}-{:08x}", name_part(self.fork.name()), fastrand::u32(..));
        self.fork.save_pod(&self.plan)?;

        // This is not cut short by a cancellation, or the pod might appear after it had been deleted.
        let created = self.create(&kubectl, call).await;
        let readying = async {
            let filled = created?;
            self.wait_until_running(&kubectl, call).await?;
            let Self { site, fork, plan, version } = &*self;
            let filling = Filling { site, fork, kubectl: &kubectl, pod: &plan.name, program: &program, version, call };
            Ok((filled, filling.run().await?))
        };
        let outcome = tokio::select! {
            biased;
            () = call.cancelled() => Err(ErrorCode::Cancelled.with("the start of the pod was cancelled")),
            outcome = readying => outcome,
        };

        let saved = outcome.and_then(|(filled, blanked)| {
            self.plan.filled = Some(filled);
            self.fork.save_pod(&self.plan).map(|()| blanked)
        });
        let Err(error) = saved else { return saved };
        match self.delete().await {
            Ok(()) => Err(error),
            Err(_) => Err(error.code().with(format!("{}. {}", error.message(), self.how_to_delete()))),
        }
    }

    async fn create(&self, kubectl: &Kubectl, call: &Call) -> Result<Filled> {
        call.report(Event::Progress(format!("Starting the pod {} {}", self.name(), kubectl.place())));
        let mut manifest = self.plan.manifest.clone();
        manifest["metadata"]["name"] = self.name().into();

        let created = kubectl.json(&["create", "--filename=-", "--output=json"], Some(&manifest)).await;
        let pod = created.map_err(|reason| {
            let advice = if reason.contains("exceeded quota") {
                "Drop a fork that is done, or ask for less with the settings `pod.requests` and `pod.limits`"
            } else if reason.contains("failed quota") {
                "Give those with the settings `pod.requests` and `pod.limits`"
            } else {
                "The settings `pod.context`, `pod.namespace` and `pod.template` say where it goes and what it is"
            };
            unavailable(format!("the cluster refused the pod {}: {reason}. {advice}", kubectl.place()))
        })?;

        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Ok(Filled {
            uid: pod["metadata"]["uid"].as_str().unwrap_or_default().to_owned(),
            version: self.version.to_owned(),
            ends: pod["spec"]["activeDeadlineSeconds"].as_u64().map(|seconds| now.saturating_add(seconds)),
        })
    }

    async fn wait_until_running(&self, kubectl: &Kubectl, call: &Call) -> Result<()> {
        let began = Instant::now();
        let mut reported = 0;
        loop {
            let waited = began.elapsed();
            // One failed question is no reason to give up a pod.
            let pod = match self.get(kubectl).await {
                Err(_) => self.get(kubectl).await?,
                pod => pod?,
            };
            let problem = match Status::of(&pod) {
                Status::Running => return Ok(()),
                Status::NoImage(reason) => format!(
                    "the cluster cannot pull the image: {reason}. Check its name. A private one needs \
                     `imagePullSecrets` in `pod.template`"
                ),
                Status::CannotStart(reason) if reason.contains("/bin/sh") => {
                    format!("the pod cannot start: {reason}. Choose an image that has a shell")
                }
                Status::CannotStart(reason) => format!("the pod cannot start: {reason}"),
                Status::Ended(how) => format!("the pod {how} before it was ready"),
                Status::Unschedulable(reason) if waited.as_secs() >= self.plan.schedule_timeout => format!(
                    "the pod cannot be scheduled: {reason}. Ask for less with the setting `pod.requests`, or raise \
                     `pod.schedule_timeout` if the cluster adds nodes on demand"
                ),
                _ if waited >= START_TIMEOUT => {
                    format!("the pod did not start in {} s{}", START_TIMEOUT.as_secs(), self.last_event(kubectl).await)
                }
                _ => {
                    if waited.as_secs() / 10 > reported {
                        reported = waited.as_secs() / 10;
                        let event = self.last_event(kubectl).await;
                        call.report(Event::Progress(format!("Still waiting after {} s{event}", waited.as_secs())));
                    }
                    pause(began).await;
                    continue;
                }
            };
            return Err(unavailable(problem));
        }
    }

    /// What the cluster last said of the pod, after a colon. It is empty if the user may not read events.
    async fn last_event(&self, kubectl: &Kubectl) -> String {
        let selector = format!("--field-selector=involvedObject.name={}", self.name());
        let events = kubectl.json(&["get", "events", &selector, "--output=json"], None).await.unwrap_or_default();
        let message = events["items"].as_array().and_then(|events| events.last()?["message"].as_str());
        message.map(|message| format!(": {}", shorten(message, 400))).unwrap_or_default()
    }

    /// Waits until the pod is gone, so that it no longer counts against a quota.
    pub async fn delete(&self) -> Result<()> {
        let kubectl = self.kubectl()?;
        kubectl.check_same_cluster().await.map_err(unavailable)?;
        let arguments = ["delete", "pod", self.name(), "--ignore-not-found", "--wait=false"];
        kubectl.run(&arguments, None).await.map_err(unavailable)?;

        let began = Instant::now();
        while began.elapsed() < DELETE_PATIENCE && self.get(&kubectl).await.is_ok_and(|pod| !pod.is_null()) {
            pause(began).await;
        }
        Ok(())
    }

    pub fn how_to_delete(&self) -> String {
        let Cluster { context, namespace, .. } = &self.plan.cluster;
        let context = context.iter().map(|context| format!(" --context {context}"));
        let flags: String = context.chain(namespace.iter().map(|namespace| format!(" -n {namespace}"))).collect();
        format!(
            "Its pod could not be deleted, and stops at its deadline. To delete it: kubectl delete pod {}{flags}",
            self.name()
        )
    }
}

/// The longer the wait has been, the less often the cluster is asked.
async fn pause(began: Instant) {
    tokio::time::sleep((began.elapsed() / 10).clamp(Duration::from_millis(250), Duration::from_secs(3))).await;
}

fn unavailable(problem: String) -> Error {
    ErrorCode::Unavailable.with(problem)
}

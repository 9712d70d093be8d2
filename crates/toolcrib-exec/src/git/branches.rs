//! Lists branches.

use toolcrib_core::Result;
use toolcrib_core::git::Branch;

use super::repository::Repository;

/// The fields that [`parse_branch`] reads.
const FORMAT: &str = "--format=%(HEAD)%00%(refname:lstrip=2)%00%(objectname:short)%00%(upstream:short)%00\
                      %(upstream:track,nobracket)%00%(symref)%00%(contents:subject)";

impl Repository {
    pub async fn branches(&self, remotes: bool) -> Result<Vec<Branch>> {
        let command = self.git("for-each-ref").args([FORMAT, "refs/heads"]).args(remotes.then_some("refs/remotes"));
        let mut branches: Vec<Branch> = command.text().await?.lines().filter_map(parse_branch).collect();
        if branches.iter().any(|branch| branch.current) {
            return Ok(branches);
        }

        // No ref stands for a branch that has no commit yet, or for a detached HEAD.
        let current = match self.current_branch().await? {
            Some(unborn) => Branch::default().name(unborn),
            None => {
                let head = self.describe_commit("HEAD").await?;
                Branch::default().name("(detached)").id(head.id).subject(head.subject)
            }
        };
        branches.insert(0, current.current(true));
        Ok(branches)
    }
}

/// `None` for a symbolic ref, such as `origin/HEAD`.
fn parse_branch(line: &str) -> Option<Branch> {
    let fields: Vec<&str> = line.split('\0').collect();
    let [head, name, id, upstream, tracking, "", subject] = fields[..] else { return None };
    let upstream = (!upstream.is_empty()).then(|| upstream.to_owned());
    let branch = Branch::default().name(name).current(head == "*").id(id);
    Some(branch.upstream(upstream).tracking(tracking).subject(subject))
}

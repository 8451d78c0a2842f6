//! A group on a node of a cluster, where it may conflict, and where every read is a round trip.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use ebbdb_store::{Error::Conflict, Space};

use super::{Job, Member, Worker};
use crate::{Error, Result, cluster::unavailable};

const CONFLICT_PATIENCE: Duration = Duration::from_secs(5);
/// A group that took much longer to run would be overtaken again and again, and hold up the others.
const RUNNING_TIME: Duration = Duration::from_millis(200);
const MIN_REACH: usize = 8;
const MAX_REACH: usize = 1024;

impl Worker {
    /// As `commit_group`, as often as it takes. A failure is this group's alone: the next starts afresh.
    pub(super) async fn commit_in_cluster(
        &mut self,
        jobs: &mut [Box<dyn Job>],
        taken: &mut usize,
        closing: bool,
    ) -> Result<()> {
        let (mut member, began) = (self.member.take().expect("this is a cluster"), Instant::now());
        let outcome = loop {
            match self.attempt(&mut member, jobs, taken, closing).await {
                Err(Error::Store(Conflict)) if began.elapsed() < CONFLICT_PATIENCE => {}
                Err(Error::Store(Conflict)) => {
                    break Err(unavailable(format!(
                        "a commit conflicted with others for {CONFLICT_PATIENCE:?}"
                    )));
                }
                outcome => break outcome,
            }
        };
        self.member = Some(member);
        self.publish_next_removal();
        match (self.shared.progress.setback.swap(outcome.clone().err().map(Arc::new)), &outcome) {
            (None, Err(setback)) => tracing::warn!("writes are failing: {setback}"),
            (Some(_), Ok(())) => tracing::info!("writes succeed again"),
            _ => {}
        }
        outcome
    }

    async fn attempt(
        &mut self,
        member: &mut Member,
        jobs: &mut [Box<dyn Job>],
        taken: &mut usize,
        closing: bool,
    ) -> Result<()> {
        let before = member.begin(&mut self.txn, !self.settling.is_empty()).await?;
        let (reach, mut keys, mut fitting) = (member.reach, Vec::new(), 0);
        while let Some(job) = jobs.get(fitting).filter(|_| keys.len() < reach) {
            keys.extend_from_slice(job.keys());
            fitting += 1;
        }
        self.txn.snapshot.get_many(Space::Data, &keys).await?;

        let (began, budget) = (Instant::now(), self.has_chores().then_some(reach));
        *taken = self.run_group(budget, &mut jobs[..fitting]).await?;
        if budget.is_some() || keys.len() >= reach || began.elapsed() > RUNNING_TIME {
            let room = RUNNING_TIME.div_duration_f64(began.elapsed()).min(2.0);
            member.reach = ((reach as f64 * room) as usize).clamp(MIN_REACH, MAX_REACH);
        }
        member.commit(&mut self.txn, before, &mut *self.store, closing && *taken == jobs.len()).await
    }
}

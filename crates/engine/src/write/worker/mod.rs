//! The committing thread: gather the waiting writes, run them in order, sync once, publish, answer.

mod in_cluster;

use std::{
    sync::{
        Arc,
        atomic::Ordering::Relaxed,
        mpsc::{Receiver, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use ebbdb_store::Store;

use super::{
    Txn,
    committer::{Job, Message, Waiter},
    member::Member,
};
use crate::{Error, Result, Timestamp, database::Shared};

/// A group takes no more writes once it holds this much.
const GROUP_BYTES: usize = 8 << 20;
/// Entries of background work in one group when nobody is waiting.
const IDLE_BUDGET: usize = 2048;
/// The same while requests are coming in: small enough to hide behind a sync.
const BUSY_BUDGET: usize = 32;
/// While requests are coming in, steps that no write calls for leave the disk free this long.
const BUSY_REST: Duration = Duration::from_millis(1);
/// How long after a request the database still counts as busy.
const BUSY_FOR: Duration = Duration::from_millis(10);
/// A write that comes this soon after the last answer is from a client in lockstep.
const LOCKSTEP: Duration = Duration::from_micros(120);
/// While work lies ahead, the clock is looked at this often in case it has been stepped.
const MAX_SLEEP: Duration = Duration::from_secs(1);

fn answer_all(waiters: &mut Vec<Waiter>, outcome: &Result<()>) {
    waiters.drain(..).for_each(|waiter| drop(waiter.send(outcome.clone())));
}

pub(super) struct Worker {
    txn: Txn,
    /// Only in a cluster.
    member: Option<Member>,
    store: Box<dyn Store>,
    shared: Arc<Shared>,
    messages: Receiver<Message>,
    inbox: Sender<Message>,
    settling: Vec<Waiter>,
    awaiting_next_erasure: Vec<Waiter>,
    awaiting_this_erasure: Vec<Waiter>,
    /// On the monotonic clock.
    busy_until: Duration,
    /// How many keys the requests of the last group wrote.
    last_writes: usize,
    in_lockstep: bool,
}

impl Worker {
    pub fn new(
        txn: Txn,
        store: Box<dyn Store>,
        shared: Arc<Shared>,
        (inbox, messages): (Sender<Message>, Receiver<Message>),
    ) -> Result<Self> {
        Ok(Self {
            txn,
            member: store.cluster().map(|cluster| Member::new(cluster, shared.clone())).transpose()?,
            store,
            shared,
            messages,
            inbox,
            settling: Vec::new(),
            awaiting_next_erasure: Vec::new(),
            awaiting_this_erasure: Vec::new(),
            busy_until: Duration::ZERO,
            last_writes: 0,
            in_lockstep: false,
        })
    }

    pub async fn run(mut self) {
        let (mut jobs, mut closing) = (Vec::new(), false);
        while !closing || !jobs.is_empty() {
            let first = if jobs.is_empty() { self.wait() } else { None };
            let (mut refresh, mut erased) = (false, None);
            for message in first.into_iter().chain(self.messages.try_iter()) {
                match message {
                    Message::Write(job) => jobs.push(job),
                    Message::Settle(reply) => self.settling.push(reply),
                    Message::Erase(reply) => self.awaiting_next_erasure.push(reply),
                    Message::Erased(outcome) => erased = Some(outcome),
                    Message::Refresh => refresh = true,
                    Message::Close => closing = true,
                }
            }
            if closing {
                self.txn.store_time();
            }
            if let Some(outcome) = &erased {
                self.txn.erasure.end(outcome.is_ok(), self.shared.clock.wall());
            }

            let mut taken = jobs.len();
            let began = self.shared.clock.monotonic().as_millis() as u64;
            self.shared.progress.group_began.store(began + 1, Relaxed);
            let committed = match self.shared.failure.get() {
                Some(failure) => Err(failure.clone()),
                None if self.member.is_some() => self.commit_in_cluster(&mut jobs, &mut taken, closing).await,
                None => self.commit_group(&mut jobs, &mut taken, refresh).await.inspect_err(|failure| {
                    tracing::error!("writes have stopped: {failure}");
                    self.shared.failure.get_or_init(|| failure.clone());
                }),
            };
            self.shared.progress.group_began.store(0, Relaxed);
            self.shared.progress.queued.fetch_sub(taken, Relaxed);
            jobs.drain(..taken).for_each(|job| job.answer(committed.clone()));
            if committed.is_err() || !self.has_chores() {
                answer_all(&mut self.settling, &committed);
            }
            if let Some(outcome) = erased {
                answer_all(&mut self.awaiting_this_erasure, &outcome);
            }
            match committed {
                Ok(()) => self.start_erasure(),
                failed => answer_all(&mut self.awaiting_next_erasure, &failed),
            }
        }
    }

    fn has_chores(&self) -> bool {
        !self.shared.is_stopped && self.txn.has_chores()
    }

    /// When, on the wall clock, an erasure is to start unasked.
    fn erasure_due(&self) -> Timestamp {
        let erases = self.shared.files.is_some() && !self.shared.is_stopped;
        if erases { self.txn.erasure.due(self.shared.options.erase_within) } else { Timestamp::NEVER }
    }

    fn start_erasure(&mut self) {
        let is_wanted = !self.awaiting_next_erasure.is_empty() || self.erasure_due() <= self.txn.wall_time;
        if !is_wanted || self.txn.erasure.is_under_way() {
            return;
        }
        if let Some(files) = &self.shared.files
            && let Some(spaces) = self.txn.erasure.begin()
        {
            let inbox = self.inbox.clone();
            let report = move |outcome: ebbdb_store::Result<()>| {
                let outcome = outcome.inspect_err(|cause| tracing::error!("cannot erase: {cause}"));
                drop(inbox.send(Message::Erased(outcome.map_err(Error::from))));
            };
            files.erase(&spaces, Box::new(report));
            self.awaiting_this_erasure.append(&mut self.awaiting_next_erasure);
        } else {
            answer_all(&mut self.awaiting_next_erasure, &Ok(()));
        }
    }

    /// The next message, or `None` when background work falls due first.
    fn wait(&mut self) -> Option<Message> {
        let idle_since = Instant::now();
        if let Some(member) = &self.member {
            let has_work = self.has_chores() && self.shared.progress.setback.load().is_none();
            return self
                .messages
                .recv_timeout(if has_work { Duration::ZERO } else { member.until_next_beat() })
                .ok();
        }
        let message = self.poll_briefly().or_else(|| self.sleep());
        self.in_lockstep = message.is_some() && idle_since.elapsed() < LOCKSTEP;
        message
    }

    /// Waking from sleep would add a good part of a sync to each write of a client in lockstep.
    fn poll_briefly(&self) -> Option<Message> {
        let (started, spin) = (Instant::now(), self.in_lockstep && !self.has_chores());
        loop {
            match self.messages.try_recv() {
                Err(_) if spin && started.elapsed() < LOCKSTEP => thread::yield_now(),
                received => return received.ok(),
            }
        }
    }

    fn sleep(&mut self) -> Option<Message> {
        self.txn.read_clock(&self.shared.clock);
        let (Txn { agenda, now, wall_time, .. }, clock) = (&self.txn, &self.shared.clock);
        // A test clock moves only by a write, which wakes the thread anyway.
        let tables_at = if clock.is_test() && agenda.tables_at > now.trusted {
            Timestamp::NEVER
        } else {
            agenda.tables_at
        };
        let wall_work_at = agenda.streams_at.min(self.erasure_due());
        let is_halted = self.shared.is_stopped || self.shared.failure.get().is_some();
        if is_halted || tables_at.min(wall_work_at) == Timestamp::NEVER {
            return self.messages.recv().ok();
        }
        let sleep = tables_at.since(now.trusted).min(wall_work_at.since(*wall_time)).min(MAX_SLEEP);
        let sleep = if self.is_busy() { sleep.max(BUSY_REST) } else { sleep };
        self.messages.recv_timeout(sleep).ok()
    }

    /// Runs as many of `jobs` as fit in one commit, and sets `taken` to their number.
    async fn commit_group(
        &mut self,
        jobs: &mut [Box<dyn Job>],
        taken: &mut usize,
        refresh: bool,
    ) -> Result<()> {
        // Only now that the group is closed, so that no request is judged by a time before it came.
        self.txn.read_clock(&self.shared.clock);
        let budget = self.has_chores().then(|| self.chore_budget(!jobs.is_empty()));
        *taken = self.run_group(budget, jobs).await?;
        if refresh {
            self.txn.renew_snapshot(&mut *self.store).await?;
        }
        if self.txn.commit(&mut *self.store).await? || refresh {
            self.shared.published.store(Arc::new(self.txn.published()));
        }
        Ok(())
    }

    /// A step of background work if there is a `budget` for one, and then as many of `jobs` as fit. Returns their number.
    async fn run_group(&mut self, budget: Option<usize>, jobs: &mut [Box<dyn Job>]) -> Result<usize> {
        if let Some(budget) = budget {
            self.txn.do_chores(budget).await?;
            self.publish_next_removal();
        }
        let (chore_writes, mut taken) = (self.txn.batch.len(), 0);
        for job in jobs {
            job.run(&mut self.txn).await;
            job.error().inspect(|error| self.shared.note(error));
            taken += 1;
            if self.txn.batch_bytes > GROUP_BYTES {
                break;
            }
        }
        self.last_writes = self.txn.batch.len() - chore_writes;
        Ok(taken)
    }

    fn publish_next_removal(&self) {
        self.shared.progress.next_removal.store(self.txn.agenda.removal_at.map(Arc::new));
    }

    /// Grows with the write load, so that removal always keeps pace with it.
    fn chore_budget(&mut self, has_jobs: bool) -> usize {
        if self.shared.is_being_read.swap(false, Relaxed) || has_jobs {
            self.busy_until = self.shared.clock.monotonic() + BUSY_FOR;
        }
        if self.is_busy() { BUSY_BUDGET + self.last_writes } else { IDLE_BUDGET }
    }

    /// Background work gives way to requests, unless one of them is waiting for it.
    fn is_busy(&self) -> bool {
        self.settling.is_empty() && self.shared.clock.monotonic() < self.busy_until
    }
}

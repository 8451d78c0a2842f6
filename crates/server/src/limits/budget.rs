//! Counts the memory that requests and replies hold.
//!
//! A body is charged as it arrives, never by the length that it announces. The first few kilobytes
//! of everything are free, since the limit on connections bounds those. So small requests touch no
//! shared counter, and are served however much the large ones hold.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{MAX_BODY_BYTES, Shortages};
use crate::failure::Failure;

const FREE_BYTES: usize = 32 << 10;
/// A request that is being served is held as text, as parsed, and as changes to commit.
const GROWTH_WHEN_SERVED: usize = 4;

pub(crate) struct Budget {
    limit: usize,
    used: AtomicUsize,
    pub shortages: Shortages,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        let limit = limit.max(MAX_BODY_BYTES * GROWTH_WHEN_SERVED);
        Arc::new(Self { limit, used: 0.into(), shortages: Shortages::of("memory for requests and replies") })
    }

    /// Whether [`Charge::insist`] has taken the budget past its limit.
    pub fn is_overdrawn(&self) -> bool {
        self.used.load(Relaxed) > self.limit
    }

    /// Counts a shortage, and gives what to tell the client.
    pub fn refusal(&self) -> Failure {
        self.shortages.note();
        Failure::Throttled("too many bytes of requests and replies are in flight")
    }
}

/// A share of the budget, which dropping gives back.
#[derive(Default)]
pub(crate) struct Charge(Option<(Arc<Budget>, usize)>);

impl Charge {
    /// Grows to cover a buffer of `bytes`, if there is room.
    pub fn cover(&mut self, budget: &Arc<Budget>, bytes: usize) -> Result<(), Failure> {
        let more = bytes.saturating_sub(FREE_BYTES + self.bytes());
        if more > 0 {
            let with_more = |used: usize| Some(used + more).filter(|total| *total <= budget.limit);
            budget.used.fetch_update(Relaxed, Relaxed, with_more).map_err(|_| budget.refusal())?;
            self.0.get_or_insert_with(|| (budget.clone(), 0)).1 += more;
        }
        Ok(())
    }

    /// Grows to cover the serving of a request whose body has `bytes`, if there is room.
    pub fn cover_serving(&mut self, budget: &Arc<Budget>, bytes: usize) -> Result<(), Failure> {
        self.cover(budget, bytes * GROWTH_WHEN_SERVED)
    }

    /// Covers `bytes` whether or not there is room.
    pub fn insist(budget: &Arc<Budget>, bytes: usize) -> Self {
        Self(bytes.checked_sub(FREE_BYTES).map(|charged| {
            budget.used.fetch_add(charged, Relaxed);
            (budget.clone(), charged)
        }))
    }

    pub fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |(_, bytes)| *bytes)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some((budget, bytes)) = &self.0 {
            budget.used.fetch_sub(*bytes, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spent_budget_admits_only_what_is_small_until_it_is_given_back() {
        let budget = Budget::new(0);
        let admits = |bytes| Charge::default().cover(&budget, bytes).is_ok();
        let mut largest = Charge::default();
        largest.cover_serving(&budget, MAX_BODY_BYTES).unwrap();
        assert!(!budget.is_overdrawn());

        let reply = Charge::insist(&budget, 1 << 20);
        assert!(budget.is_overdrawn());
        assert_eq!((admits(FREE_BYTES), admits(FREE_BYTES + 1)), (true, false));

        drop((largest, reply));
        assert_eq!(budget.used.load(Relaxed), 0);
    }
}

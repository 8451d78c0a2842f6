//! Which items each request names. Items are known by number.

use std::ops::Range;

use fastrand::Rng;

#[derive(Clone, Copy)]
pub enum Keys {
    /// Any item below this number, without end.
    RandomBelow(u64),
    /// Each of `count` items once, `step` apart.
    Each { first: u64, step: u64, count: u64 },
}

impl Keys {
    pub fn all(items: Range<u64>) -> Self {
        Self::Each { first: items.start, step: 1, count: items.end - items.start }
    }

    /// At most `limit` of these items, spread evenly among them.
    pub fn sample(self, limit: u64) -> Self {
        match self {
            Self::RandomBelow(end) => Self::all(0..end).sample(limit),
            Self::Each { first, step, count } => {
                Self::Each { first, step: step * (count / limit).max(1), count: count.min(limit) }
            }
        }
    }

    /// Chooses the items of one request, or returns `None` once too few are left.
    pub fn choose(&mut self, items: &mut [u64], rng: &mut Rng) -> Option<()> {
        match self {
            Self::RandomBelow(end) => {
                // Batches and transactions refuse duplicates, which evenly spaced items cannot be.
                let (first, gap) = (rng.u64(..*end), *end / items.len() as u64);
                for (nth, item) in (0..).zip(items) {
                    *item = (first + nth * gap) % *end;
                }
            }
            Self::Each { first, step, count } => {
                *count = count.checked_sub(items.len() as u64)?;
                for item in items {
                    *item = *first;
                    *first += *step;
                }
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn random_batch_names_no_item_twice() {
        let (mut keys, mut rng, mut batch) = (Keys::RandomBelow(30), Rng::with_seed(1), [0; 25]);
        for _ in 0..100 {
            keys.choose(&mut batch, &mut rng).unwrap();
            assert_eq!(batch.iter().filter(|&&item| item < 30).collect::<BTreeSet<_>>().len(), 25);
        }
    }

    #[test]
    fn sample_of_a_sample_stays_within_it() {
        let listed = |mut keys: Keys| -> Vec<u64> {
            let mut item = [0];
            std::iter::from_fn(|| keys.choose(&mut item, &mut Rng::with_seed(1)).map(|()| item[0])).collect()
        };
        let due = Keys::all(10..31).sample(6);
        assert_eq!(listed(due), [10, 13, 16, 19, 22, 25]);
        assert_eq!(listed(due.sample(2)), [10, 19]);
    }
}

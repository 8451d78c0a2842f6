//! The sequential specification that histories are checked against: a few leases and a clock.

use std::ops::RangeInclusive;

use crate::time::START_MILLIS;

pub const KEYS: usize = 2;

/// Different for every put, so that a reply says which one it saw.
pub type Token = i64;

#[derive(Clone, Copy, Debug)]
pub enum Term {
    /// `ebb:ttl_ms`
    For(i64),
    /// `ebb:expires_at_ms`
    Until(i64),
}

#[derive(Clone, Copy, Debug)]
pub enum Request {
    Get,
    /// A put, if the lease has the expected token or is absent as expected.
    Take {
        expected: Option<Token>,
        token: Token,
        term: Term,
    },
    /// An update of the deadline alone, if the lease exists.
    Renew(Term),
    /// A delete, on the same condition as `Take`.
    Release {
        expected: Option<Token>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Reply {
    /// What a get returned, or the old item of a write, whether or not its condition held.
    pub found: Option<Token>,
    pub wrote: bool,
}

#[derive(Clone, Debug)]
pub enum Event {
    SetClock {
        advance_millis: i64,
        reading: i64,
    },
    Lease {
        key: usize,
        request: Request,
        reply: Reply,
        /// A real clock does not wait for commits, so its ticks have no place in the order of
        /// requests. A request may be judged by any time that the clock showed while it ran.
        real_time: Option<RangeInclusive<i64>>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Lease {
    token: Token,
    deadline: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leases {
    test_time: i64,
    held: [Option<Lease>; KEYS],
}

impl Leases {
    /// `None` if `event` cannot happen now.
    fn after(mut self, event: &Event) -> Option<Self> {
        match event {
            Event::SetClock { advance_millis, reading } => {
                self.test_time += advance_millis;
                (self.test_time == *reading).then_some(self)
            }
            Event::Lease { key, request, reply, real_time } => {
                let time = real_time.clone().unwrap_or(self.test_time..=self.test_time);
                let live = match (self.held[*key], reply.found) {
                    (None, None) => None,
                    // Once one request has found it expired, it is gone for all that follow.
                    (Some(lease), None) if lease.deadline < *time.end() => None,
                    (Some(lease), Some(token)) if lease.token == token && *time.start() <= lease.deadline => {
                        Some(lease)
                    }
                    _ => return None,
                };
                let written = self.written(*request, reply.found);
                self.held[*key] = written.unwrap_or(live);
                (written.is_some() == reply.wrote).then_some(self)
            }
        }
    }

    /// What `request` leaves under its key, if it writes.
    fn written(self, request: Request, found: Option<Token>) -> Option<Option<Lease>> {
        let lease = |token, term| match term {
            Term::For(millis) => Some(Lease { token, deadline: self.test_time + millis }),
            Term::Until(deadline) => Some(Lease { token, deadline }),
        };
        match request {
            Request::Get => None,
            Request::Take { expected, token, term } => (found == expected).then(|| lease(token, term)),
            Request::Renew(term) => found.map(|token| lease(token, term)),
            Request::Release { expected } => (found == expected).then_some(None),
        }
    }
}

impl porcupine_rs::Model for Leases {
    type State = Self;
    type Op = Event;
    type Metadata = ();

    fn init() -> Self {
        Self { test_time: START_MILLIS, held: [None; KEYS] }
    }

    fn step(state: &Self, event: &Event) -> (bool, Self) {
        state.after(event).map_or((false, *state), |next| (true, next))
    }
}

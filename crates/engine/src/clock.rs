//! The only place that reads the time, and the guard against a system clock that jumps.
//!
//! The wall clock is compared with the monotonic clock. After a step back, time holds still until
//! the wall clock has caught up. A leap forward is not trusted until it has stood for a while.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::SeqCst},
    },
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use crate::time::{Now, Timestamp};

const LEAP_MILLIS: i64 = 3_600_000;
const PROBATION: Duration = Duration::from_secs(600);
/// The two clocks are read one after the other, so they seem to drift by a little.
const JITTER_MILLIS: i64 = 20;

/// Where real time comes from.
pub trait TimeSource: Send + Sync {
    fn wall(&self) -> Timestamp;

    /// Time since some fixed moment, unaffected by changes to the wall clock.
    fn monotonic(&self) -> Duration;
}

/// The operating system's clocks.
pub struct SystemTimeSource(Instant);

impl Default for SystemTimeSource {
    fn default() -> Self {
        Self(Instant::now())
    }
}

#[expect(clippy::disallowed_methods, reason = "this is the one place that reads the time")]
impl TimeSource for SystemTimeSource {
    fn wall(&self) -> Timestamp {
        Timestamp::EPOCH + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    fn monotonic(&self) -> Duration {
        self.0.elapsed()
    }
}

/// A clock that stands still until `SetClock` moves it.
#[derive(Clone, Copy, Debug, Default)]
pub struct TestClock {
    /// It resumes at the later of this and the stored time. With neither it starts at the real time.
    pub start: Option<Timestamp>,
}

pub(crate) struct Clock {
    source: Arc<dyn TimeSource>,
    /// `None` under a test clock, whose time is whatever was last committed.
    guard: Option<Guard>,
}

struct Guard {
    /// The latest trusted time handed out or stored.
    floor: AtomicU64,
    /// Wall minus monotonic time, as last trusted.
    offset_millis: AtomicI64,
    leap: Mutex<Option<Leap>>,
    /// Whether there is a `leap`, so that one which is put right is forgotten.
    has_leap: AtomicBool,
}

struct Leap {
    offset_millis: i64,
    noticed: Duration,
}

impl Clock {
    pub fn test(source: Arc<dyn TimeSource>) -> Self {
        Self { source, guard: None }
    }

    /// A clock that will never say less than `stored`.
    pub fn real(source: Arc<dyn TimeSource>, stored: Timestamp) -> Self {
        let (wall, _, offset_millis) = read_steadily(&*source);
        if wall < stored {
            tracing::warn!(
                "the system clock says {wall}, but {stored} has been seen: time holds until it catches up"
            );
        }
        let guard = Guard {
            floor: stored.millis().into(),
            offset_millis: offset_millis.into(),
            leap: Mutex::default(),
            has_leap: false.into(),
        };
        Self { source, guard: Some(guard) }
    }

    pub fn is_test(&self) -> bool {
        self.guard.is_none()
    }

    /// Real time, even under a test clock. Streams are trimmed by it, so it waits out a leap.
    pub fn wall(&self) -> Timestamp {
        if self.is_test() { self.source.wall() } else { self.now(Timestamp::EPOCH).trusted }
    }

    /// What the system says, unguarded. Clients' clocks are compared with this.
    pub fn system(&self) -> Timestamp {
        self.source.wall()
    }

    pub fn monotonic(&self) -> Duration {
        self.source.monotonic()
    }

    /// After a step back of the system clock: the time that it has to reach before ours moves again.
    pub fn is_waiting_for(&self) -> Option<Timestamp> {
        let floor = Timestamp::from_millis(self.guard.as_ref()?.floor.load(SeqCst));
        (floor > self.source.wall() + Duration::from_secs(1)).then_some(floor)
    }

    /// Trusts a leap without waiting for it to stand. Says whether there was one.
    pub fn accept_leap(&self) -> bool {
        let Some(guard) = &self.guard else { return false };
        let doubted = guard.after_step(&*self.source, PROBATION);
        guard.after_step(&*self.source, Duration::ZERO);
        doubted.at > doubted.trusted
    }

    /// `committed` is the time stored by the latest commit that the caller knows of.
    pub fn now(&self, committed: Timestamp) -> Now {
        let Some(guard) = &self.guard else { return committed.into() };
        let (wall, _, offset_millis) = read(&*self.source);
        let is_steady = (offset_millis - guard.offset_millis.load(SeqCst)).abs() <= JITTER_MILLIS;
        let own = if is_steady && !guard.has_leap.load(SeqCst) {
            guard.raise_floor(wall).into()
        } else {
            guard.after_step(&*self.source, PROBATION)
        };
        // The commit may be that of a node whose clock is a little ahead.
        Now { at: own.at.max(committed), trusted: own.trusted.max(committed) }
    }
}

/// The wall time, the monotonic time and the milliseconds between them.
fn read(source: &dyn TimeSource) -> (Timestamp, Duration, i64) {
    let (wall, monotonic) = (source.wall(), source.monotonic());
    (wall, monotonic, wall.millis() as i64 - monotonic.as_millis() as i64)
}

/// A thread can be paused between the two readings, which would look like a step.
fn read_steadily(source: &dyn TimeSource) -> (Timestamp, Duration, i64) {
    loop {
        let before = source.monotonic();
        let reading = read(source);
        if reading.1 - before < Duration::from_millis(1) {
            return reading;
        }
    }
}

impl Guard {
    fn raise_floor(&self, time: Timestamp) -> Timestamp {
        // Most calls fall in the same millisecond as the last, and need not write to shared memory.
        let floor = self.floor.load(SeqCst);
        let floor = if time.millis() > floor { self.floor.fetch_max(time.millis(), SeqCst) } else { floor };
        Timestamp::from_millis(floor).max(time)
    }

    #[cold]
    fn after_step(&self, source: &dyn TimeSource, probation: Duration) -> Now {
        let mut leap = self.leap.lock().expect("nothing panics while holding the leap");
        let (wall, monotonic, offset_millis) = read_steadily(source);
        let step_millis = offset_millis - self.offset_millis.load(SeqCst);
        let unstepped = Timestamp::from_millis(wall.millis().saturating_add_signed(-step_millis));

        if step_millis > LEAP_MILLIS {
            leap.take_if(|leap| (leap.offset_millis - offset_millis).abs() > JITTER_MILLIS);
            let leap = leap.get_or_insert_with(|| {
                tracing::warn!("the system clock leapt from {unstepped} to {wall}: removing nothing by it for ten minutes");
                Leap { offset_millis, noticed: monotonic }
            });
            self.has_leap.store(true, SeqCst);
            if monotonic - leap.noticed < probation {
                let trusted = self.raise_floor(unstepped);
                return Now { at: wall.max(trusted), trusted };
            }
            tracing::warn!("the leap of the system clock to {wall} is accepted");
        } else if step_millis < -JITTER_MILLIS {
            tracing::warn!(
                "the system clock stepped back from {unstepped} to {wall}: time holds until it catches up"
            );
            self.raise_floor(unstepped);
        }
        *leap = None;
        self.has_leap.store(false, SeqCst);
        self.offset_millis.store(offset_millis, SeqCst);
        self.raise_floor(wall).into()
    }
}

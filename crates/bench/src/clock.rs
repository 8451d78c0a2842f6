//! The wall clock, which the benchmark shares with the server that judges its deadlines.

use std::ops::Add;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// A time in whole milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub u64);

impl Timestamp {
    pub const NEVER: Self = Self(u64::MAX);

    #[expect(clippy::disallowed_methods, reason = "the benchmark runs on the real clock")]
    pub fn now() -> Self {
        Self(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    pub fn elapsed(self) -> Duration {
        Duration::from_millis(Self::now().0.saturating_sub(self.0))
    }

    /// Waits until the clock is strictly later, since an item is still live at its deadline.
    pub async fn passed(self) {
        while let Some(millis) = self.0.checked_sub(Self::now().0) {
            tokio::time::sleep(Duration::from_millis(millis)).await;
        }
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration.as_millis() as u64)
    }
}

/// When the items of a write expire.
#[derive(Clone, Copy)]
pub enum Deadline {
    At(Timestamp),
    AfterWrite(Duration),
}

impl Deadline {
    pub const FAR_OFF: Self = Self::AfterWrite(Duration::from_hours(30 * 24));

    pub fn resolve(self) -> Timestamp {
        match self {
            Self::At(deadline) => deadline,
            Self::AfterWrite(ttl) => Timestamp::now() + ttl,
        }
    }
}

/// Asks again and again until `holds` says yes, and fails if that takes longer than `patience`.
pub async fn wait_until(
    what: &str,
    patience: Duration,
    mut holds: impl AsyncFnMut() -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    let began = Instant::now();
    while !holds().await? {
        anyhow::ensure!(began.elapsed() < patience, "waited {patience:?} in vain until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

/// Parses a flag that is given in seconds.
pub fn parse_seconds(text: &str) -> anyhow::Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    anyhow::ensure!(!duration.is_zero(), "must be above 0");
    Ok(duration)
}

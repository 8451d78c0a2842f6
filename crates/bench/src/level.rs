//! Whether a figure that was measured again and again has stopped growing.

/// A figure has levelled off if its peak grows by no more than this in the last third of the run.
pub const LEVEL_GROWTH: f64 = 1.25;

/// Compares peaks, because compaction makes a level figure rise and fall like a saw's teeth.
pub fn late_growth<Row>(rows: &[Row], figure: impl Fn(&Row) -> f64) -> f64 {
    let peak = |rows: &[Row]| rows.iter().map(&figure).fold(0.0, f64::max);
    let (early, late) = rows.split_at(rows.len() * 2 / 3);
    peak(late) / peak(early)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sawtooth_is_level_and_steady_growth_is_not() {
        assert!(late_growth(&[1.0, 5.0, 9.0, 2.0, 6.0, 9.5], |&row| row) <= LEVEL_GROWTH);
        assert!(late_growth(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], |&row| row) > LEVEL_GROWTH);
    }
}

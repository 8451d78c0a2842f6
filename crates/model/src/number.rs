//! Exact decimal numbers of up to 38 significant digits.
//!
//! A number is kept as its one canonical spelling: plain digits, no exponent, no spare zeros. So
//! equal numbers are equal bytes, and printing one is a copy.

use std::{cmp::Ordering, fmt, iter::repeat_n};

use bigdecimal::BigDecimal;

use crate::{Invalid, Result, refuse};

const MAX_DIGITS: usize = 38;
const MAX_EXPONENT: i64 = 125;
const MIN_EXPONENT: i64 = -130;

/// A borrowed number in canonical form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number<'a>(pub(crate) &'a [u8]);

/// Appends the canonical spelling of `text`, or says why DynamoDB would refuse it.
pub(crate) fn canonicalize(text: &str, out: &mut Vec<u8>) -> Result<()> {
    let malformed = || Invalid(format!("The parameter cannot be converted to a numeric value: {text}"));
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) = match unsigned.bytes().position(|byte| matches!(byte, b'e' | b'E')) {
        Some(at) => (&unsigned[..at], unsigned[at + 1..].parse::<i64>().map_err(|_| malformed())?),
        None => (unsigned, 0),
    };
    let (whole, fraction) = split_at_point(mantissa.as_bytes());
    let digits = || whole.iter().chain(fraction).copied();
    if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
        return Err(malformed());
    }

    let Some(leading_zeros) = digits().position(|digit| digit != b'0') else {
        check_magnitude(exponent)?;
        out.push(b'0');
        return Ok(());
    };
    let trailing_zeros = digits().rev().take_while(|&digit| digit == b'0').count();
    let count = whole.len() + fraction.len() - leading_zeros - trailing_zeros;
    let magnitude = exponent.saturating_add(whole.len() as i64 - leading_zeros as i64 - 1);
    check_magnitude(magnitude)?;
    if count > MAX_DIGITS {
        refuse!("Attempting to store more than 38 significant digits in a Number");
    }

    if text.starts_with('-') {
        out.push(b'-');
    }
    let mut significant = digits().skip(leading_zeros).take(count);
    if magnitude < 0 {
        out.extend_from_slice(b"0.");
        out.extend(repeat_n(b'0', (-magnitude - 1) as usize));
    } else {
        let whole_digits = magnitude as usize + 1;
        out.extend((0..whole_digits).map(|_| significant.next().unwrap_or(b'0')));
        if count > whole_digits {
            out.push(b'.');
        }
    }
    out.extend(significant);
    Ok(())
}

fn overflow() -> Invalid {
    Invalid::new("Number overflow. Attempting to store a number with magnitude larger than supported range")
}

fn check_magnitude(exponent: i64) -> Result<()> {
    if exponent > MAX_EXPONENT {
        return Err(overflow());
    }
    if exponent < MIN_EXPONENT {
        refuse!("Number underflow. Attempting to store a number with magnitude smaller than supported range");
    }
    Ok(())
}

#[inline]
fn split_at_point(digits: &[u8]) -> (&[u8], &[u8]) {
    match memchr::memchr(b'.', digits) {
        Some(point) => (&digits[..point], &digits[point + 1..]),
        None => (digits, &[]),
    }
}

impl<'a> Number<'a> {
    pub fn is_positive(self) -> bool {
        !self.is_negative() && !self.is_zero()
    }

    fn is_negative(self) -> bool {
        self.0.starts_with(b"-")
    }

    fn is_zero(self) -> bool {
        self.0 == b"0"
    }

    fn unsigned_parts(self) -> (&'a [u8], &'a [u8]) {
        split_at_point(self.0.strip_prefix(b"-").unwrap_or(self.0))
    }

    /// The number times `10^places` without its fraction, or `None` if that does not fit.
    #[inline]
    pub fn scaled(self, places: usize) -> Option<i64> {
        let (whole, fraction) = self.unsigned_parts();
        let shifted_in = (0..places).map(|place| fraction.get(place).unwrap_or(&b'0'));
        let magnitude = whole
            .iter()
            .chain(shifted_in)
            .try_fold(0_i64, |sum, digit| sum.checked_mul(10)?.checked_add(i64::from(digit & 0xf)))?;
        Some(if self.is_negative() { -magnitude } else { magnitude })
    }

    /// The significant digits, and the power of ten of the first of them.
    fn significand(self) -> (impl Iterator<Item = u8> + 'a, i64) {
        let (whole, fraction) = self.unsigned_parts();
        let digits = || whole.iter().chain(fraction).copied();
        let leading_zeros = digits().take_while(|&digit| digit == b'0').count();
        let end = whole.len() + fraction.len() - digits().rev().take_while(|&digit| digit == b'0').count();
        (digits().take(end).skip(leading_zeros), whole.len() as i64 - leading_zeros as i64 - 1)
    }

    /// Bytes that DynamoDB counts: one for each pair of digits either side of the point, one for
    /// the exponent and one for a minus sign.
    pub(crate) fn size(self) -> usize {
        if self.is_zero() {
            return 1;
        }
        let (digits, first) = self.significand();
        let last = first - digits.count() as i64 + 1;
        (first.div_euclid(2) - last.div_euclid(2) + 2) as usize + usize::from(self.is_negative())
    }

    /// Appends bytes that sort as the numbers do, and of which none is a prefix of another.
    pub(crate) fn write_ordered(self, out: &mut Vec<u8>) {
        if self.is_zero() {
            out.push(2);
            return;
        }
        let (sign, flip) = if self.is_negative() { (1, 0xff) } else { (3, 0) };
        let (mut digits, exponent) = self.significand();
        out.extend([sign, (exponent - MIN_EXPONENT) as u8 ^ flip]);
        while let Some(high) = digits.next() {
            let low = digits.next().unwrap_or(b'0');
            out.push(((high & 0xf) * 10 + (low & 0xf) + 1) ^ flip);
        }
        out.push(flip);
    }

    /// The canonical spelling of the exact sum, or with `subtract` of the exact difference.
    pub(crate) fn add(self, other: Number, subtract: bool) -> Result<Vec<u8>> {
        let exact = |number: Number| {
            BigDecimal::parse_bytes(number.0, 10).ok_or_else(|| Invalid::new("A stored number is damaged"))
        };
        let result = if subtract { exact(self)? - exact(other)? } else { exact(self)? + exact(other)? };
        let mut out = Vec::new();
        canonicalize(&result.to_plain_string(), &mut out).map_err(|reason| {
            // DynamoDB calls a sum that needs too many digits an overflow.
            if result.normalized().digits() > MAX_DIGITS as u64 { overflow() } else { reason }
        })?;
        Ok(out)
    }
}

impl Ord for Number<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let magnitude = |number: &Self| {
            let (whole, fraction) = number.unsigned_parts();
            (whole.len(), whole, fraction)
        };
        match (self.is_negative(), other.is_negative()) {
            (false, false) => magnitude(self).cmp(&magnitude(other)),
            (true, true) => magnitude(other).cmp(&magnitude(self)),
            (mine, theirs) => theirs.cmp(&mine),
        }
    }
}

impl PartialOrd for Number<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Number<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(self.0))
    }
}

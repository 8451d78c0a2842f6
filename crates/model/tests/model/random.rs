//! Seeded inputs. `EBBDB_SEED=<seed> cargo test` replays a failure, or tries other inputs.

use ebbdb_model::{Item, Kind, Value};
use fastrand::Rng;

pub fn for_seeds(count: u64, property: impl Fn(&mut Rng)) {
    struct Reporter(u64);
    impl Drop for Reporter {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("replay with EBBDB_SEED={}", self.0);
            }
        }
    }
    let first = std::env::var("EBBDB_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first..first + count {
        let _reporter = Reporter(seed);
        property(&mut Rng::with_seed(seed));
    }
}

pub fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

/// Mostly small, so that two of them are often equal or share their first digits.
pub fn number(rng: &mut Rng) -> String {
    let (length, exponent) = if rng.bool() { (2, rng.i32(-2..2)) } else { (38, rng.i32(-130..88)) };
    let digits: String = (0..rng.usize(1..=length)).map(|_| pick(rng, &['0', '1', '5', '9'])).collect();
    format!("{}{digits}e{exponent}", pick(rng, &["", "-"]))
}

/// Never empty, and rich in the bytes that keys and JSON must escape.
pub fn scalar(rng: &mut Rng, kind: Kind) -> Value {
    let length = 0..rng.usize(1..4);
    match kind {
        Kind::N => Value::number(&number(rng)).unwrap(),
        Kind::B => Value::binary(&length.map(|_| pick(rng, &[0, 1, 0xfe, 0xff])).collect::<Vec<_>>()),
        _ => {
            length.map(|_| pick(rng, &['\0', '"', 'a', '\u{ffff}', '𝄞'])).collect::<String>().as_str().into()
        }
    }
}

pub fn key_kind(rng: &mut Rng) -> Kind {
    pick(rng, &[Kind::S, Kind::N, Kind::B])
}

fn value(rng: &mut Rng, depth: usize) -> Value {
    let (kind, parts) = (key_kind(rng), rng.usize(..4));
    match rng.u8(..if depth == 0 { 5 } else { 7 }) {
        0 => pick(rng, &[Some(true), Some(false), None]).map_or_else(Value::null, Value::from),
        1 => "long enough for a length of two bytes".repeat(4 * parts).as_str().into(),
        2 => Value::set(Vec::from_iter((0..=parts).map(|_| scalar(rng, kind))).iter().map(Value::view))
            .unwrap(),
        3 | 4 => scalar(rng, kind),
        5 => Value::list(Vec::from_iter((0..parts).map(|_| value(rng, depth - 1))).iter().map(Value::view)),
        _ => item(rng, depth - 1).into(),
    }
}

pub fn item(rng: &mut Rng, depth: usize) -> Item {
    (0..rng.usize(..5)).map(|_| (pick(rng, &["a", "b", "ab", "\n", "é"]), value(rng, depth))).collect()
}

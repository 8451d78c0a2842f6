//! The data model, by example and by seeded properties.

mod conditions;
mod keys;
mod numbers;
mod partiql;
mod random;
mod robustness;
mod support;
mod updates;
mod values;

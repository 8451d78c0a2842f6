//! Access keys, and what each may do. The engine keeps them; whoever lets requests in enforces them.

use std::fmt;

use ebbdb_model::refuse;
use serde::{Deserialize, Serialize};

use crate::{Result, Timestamp, layout::Section};

const MAX_PATTERN_BYTES: usize = 1024;

/// Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Role {
    Read,
    Write,
    Admin,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Grant {
    pub role: Role,
    /// Table names with commas between them, in which `*` stands for any run of characters.
    /// Without a pattern the role holds for every table, and for the database as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_pattern: Option<String>,
}

impl Grant {
    pub fn new(role: Role, table_pattern: Option<String>) -> Result<Self> {
        let is_name = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-*".contains(&byte))
        };
        match &table_pattern {
            Some(pattern) if pattern.len() > MAX_PATTERN_BYTES => {
                refuse!("A table pattern can have at most {MAX_PATTERN_BYTES} characters")
            }
            Some(pattern) if !pattern.split(',').all(is_name) => refuse!(
                "{pattern:?} is not a table pattern: write table names with only commas between them, and * for \
                 any run of characters, as in sessions,game-*"
            ),
            _ => Ok(Self { role, table_pattern }),
        }
    }

    pub fn covers(&self, table: &str) -> bool {
        self.table_pattern.as_ref().is_none_or(|pattern| pattern.split(',').any(|name| matches(name, table)))
    }
}

/// Without a grant there are no keys, and every table is shown.
pub(crate) fn shows(grant: Option<&Grant>, table: &str) -> bool {
    grant.is_none_or(|grant| grant.covers(table))
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    between
        .and_then(|name| middle.split('*').try_fold(name, |name, part| Some(name.split_once(part)?.1)))
        .is_some()
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AccessKey {
    pub id: String,
    /// `None` once it is revoked. The key stays on record, so that revoking the last one does not
    /// open the database to everyone.
    pub secret: Option<String>,
    pub grant: Grant,
    pub created_at: Timestamp,
}

impl Section for AccessKey {
    const TAG: u8 = b'k';
}

/// Leaves out the secret.
impl fmt::Debug for AccessKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccessKey").field("id", &self.id).field("grant", &self.grant).finish_non_exhaustive()
    }
}

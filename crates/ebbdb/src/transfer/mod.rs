//! What `ebbdb import` and `ebbdb export` share: the formats, and what they know of a table.

pub mod cell;
pub mod plain;
mod table;

use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
pub use table::Table;

pub const OWN_TTL: &str = "ebb:ttl_ms";
pub const OWN_DEADLINE: &str = "ebb:expires_at_ms";
pub const NEVER: &str = "never";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// An {"Item": ...} line for each item, as DynamoDB exports to S3. Exact
    Dynamodb,
    /// A line of plain JSON for each item. Sets become lists, and binary becomes base64 text
    #[value(alias = "jsonl")]
    Json,
    /// Comma-separated, for spreadsheets
    Csv,
    /// Tab-separated, for spreadsheets
    Tsv,
}

impl Format {
    /// The two JSON formats go by the same extensions, so only a sheet is known by its name.
    pub fn of_sheet_named(path: &Path) -> Option<Self> {
        match content_extension(path)?.as_str() {
            "csv" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            _ => None,
        }
    }

    /// `None` unless this is a sheet.
    pub fn separator(self) -> Option<u8> {
        match self {
            Self::Csv => Some(b','),
            Self::Tsv => Some(b'\t'),
            Self::Dynamodb | Self::Json => None,
        }
    }
}

pub fn is_named_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

pub fn is_named_json(path: &Path) -> bool {
    matches!(content_extension(path).as_deref(), Some("json" | "jsonl" | "ndjson"))
}

/// In lower case, and looking past `.gz`.
fn content_extension(path: &Path) -> Option<String> {
    let name = if is_named_gzip(path) { Path::new(path.file_stem()?) } else { path };
    Some(name.extension()?.to_str()?.trim().to_ascii_lowercase())
}

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// It is drawn only if standard error is a terminal, and leaves nothing behind.
pub fn progress_bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}

/// "1 row", "2 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

//! `ebbdb import`: rows from files into a table.
//!
//! A bad row is named and left out, and the rows around it go in. Whatever makes the rest of the
//! input doubtful stops the import. Either way the summary accounts for every row that was read.

mod input;
mod lines;
mod report;
mod send;
mod sheet;

use std::{
    io::{self, Write},
    path::PathBuf,
    thread,
};

use anyhow::{Context, Result, ensure};
use ebbdb_model::Item;
use encoding_rs::Encoding;
use input::Input;
use report::{Place, Report};
use send::Sender;

use crate::{
    client::Endpoint,
    transfer::{Format, Table, counted, is_named_json},
};

/// The server takes no larger request.
const MAX_ROW_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// It must exist. A row replaces any item that has its key
    table: String,

    /// Files, gzipped or not; folders of them; or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// [default: told from each file's name and first line]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,

    /// For text that is not UTF-8 and has no byte-order mark, such as windows-1252
    #[arg(long, value_name = "NAME", value_parser = input::parse_encoding)]
    encoding: Option<&'static Encoding>,

    /// Stop reading once there are more bad rows than this
    #[arg(long, value_name = "COUNT", default_value_t = 100)]
    max_bad_rows: u64,

    #[command(flatten)]
    endpoint: Endpoint,

    #[command(flatten, next_help_heading = "CSV and TSV")]
    sheet: sheet::Options,
}

/// Takes each row, or the reason why it is bad, with the line that it starts on.
trait Rows: FnMut(u64, Result<Item>) -> Result<()> {}
impl<F: FnMut(u64, Result<Item>) -> Result<()>> Rows for F {}

pub fn run(arguments: &Arguments) -> Result<()> {
    let client = arguments.endpoint.client()?;
    let table = Table::describe(&client, &arguments.table)?;
    let paths = input::list(&arguments.files)?;
    let report = Report::new(&table, paths.iter().map(|path| input::name(path)).collect());

    let outcome = thread::scope(|scope| {
        let mut sender = Sender::start(scope, &client, &table, &report);
        let read = paths.iter().enumerate().try_for_each(|(file, path)| {
            let rows = |line, row: Result<Item>| {
                let place = Place { file, line };
                match row.and_then(|item| sender.prepare(place, item)) {
                    Ok(row) => sender.send(row)?,
                    Err(cause) => report.bad_row(place, &cause),
                }
                ensure!(
                    report.bad_rows() <= arguments.max_bad_rows,
                    "nothing after line {line} was read, as there are more bad rows than --max-bad-rows"
                );
                Ok(())
            };
            let input = Input::open(path, arguments.encoding, &report.progress);
            let read = input.and_then(|input| read(input, arguments, &table, &report, rows));
            read.with_context(|| format!("stopped in {}", input::name(path)))
        });
        // A failure to send is also what stops the reading, so it is the cause to give.
        sender
            .finish()
            .context("stopped before all rows were written; the import is safe to repeat")
            .and(read)
    });

    report.progress.finish_and_clear();
    let after = table.is_capped.then(|| Table::describe(&client, &table.name).ok()).flatten();
    let evicted = after.map_or(0, |after| after.evicted_items.saturating_sub(table.evicted_items));
    let printed = io::stdout().write_all(report.summary(evicted).as_bytes());
    outcome?;
    ensure!(
        report.bad_rows() == 0,
        "left out {}; all others are imported",
        counted(report.bad_rows(), "bad row")
    );
    Ok(printed?)
}

fn read(
    mut input: Input,
    arguments: &Arguments,
    table: &Table,
    report: &Report,
    rows: impl Rows,
) -> Result<()> {
    let format = arguments.format.or(Format::of_sheet_named(input.path));
    let separator = match format {
        Some(format) => format.separator(),
        None if is_named_json(input.path) || input.starts_like_json()? => None,
        None => Some(b','),
    };
    match separator {
        Some(separator) => sheet::read(input, separator, &arguments.sheet, table, report, rows),
        None => {
            ensure!(arguments.sheet.types.is_empty(), "it is JSON, and --type is for CSV and TSV");
            lines::read(input.text()?, format, table, rows)
        }
    }
}

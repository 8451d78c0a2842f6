//! `ebbdb export`: a table's live items, each with its own deadline or pin.

mod output;
mod scan;
mod sheet;

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use anyhow::Result;
use ebbdb_model::Item;
use output::Output;
use scan::{Scan, Totals};
use serde_json::value::RawValue;

use crate::{
    client::Endpoint,
    transfer::{Format, Table, counted, is_standard_stream, plain, progress_bar},
};

#[derive(clap::Args)]
pub struct Arguments {
    table: String,

    /// The file to write, gzipped if it ends in .gz. It appears once it is complete
    #[arg(long, short, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// [default: csv or tsv if the file is named so, and otherwise dynamodb]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,

    /// Also export items past their deadlines that can still be read: under SHOW, or after a restore
    #[arg(long)]
    with_overdue: bool,

    #[command(flatten)]
    endpoint: Endpoint,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let totals = match export(arguments) {
        // Whoever was reading, such as `head`, has all that it wants.
        Err(error) if is_broken_pipe(&error) => return Ok(()),
        outcome => outcome?,
    };
    eprintln!("Exported {} from {}.", counted(totals.items, "item"), arguments.table);
    if totals.overdue > 0 {
        eprintln!("Left out {}: see --with-overdue.", counted(totals.overdue, "overdue item"));
    }
    Ok(())
}

fn export(arguments: &Arguments) -> Result<Totals> {
    let client = arguments.endpoint.client()?;
    let table = Table::describe(&client, &arguments.table)?;
    let format = arguments.format.or(Format::of_sheet_named(&arguments.output)).unwrap_or(Format::Dynamodb);
    let mut output = Output::create(&arguments.output)?;
    let progress = if is_standard_stream(&arguments.output) && io::stdout().is_terminal() {
        indicatif::ProgressBar::hidden()
    } else {
        progress_bar("{wide_bar} {human_pos} of about {human_len} items, {eta} left")
    };
    progress.set_length(table.stored_items);

    let scan = Scan { client: &client, table: &table, with_overdue: arguments.with_overdue, progress };
    let totals = match format.separator() {
        Some(separator) => sheet::export(&scan, separator, &mut output)?,
        None => {
            let line = if format == Format::Json { plain_line } else { typed_line };
            let render = |items: &[&RawValue]| {
                let mut lines = Vec::new();
                items.iter().try_for_each(|item| line(item, &mut lines)).map(|()| lines)
            };
            scan.run(render, |lines| Ok(output.write_all(&lines)?))?
        }
    };
    output.finish()?;
    Ok(totals)
}

fn typed_line(item: &RawValue, out: &mut Vec<u8>) -> Result<()> {
    Ok(writeln!(out, "{{\"Item\":{item}}}")?)
}

fn plain_line(item: &RawValue, out: &mut Vec<u8>) -> Result<()> {
    plain::write_value(serde_json::from_str::<Item>(item.get())?.view(), out);
    out.push(b'\n');
    Ok(())
}

/// Only a write to the output fails with a bare I/O error: the client wraps those of its sockets.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let outermost = error.chain().next().and_then(|error| error.downcast_ref::<io::Error>());
    outermost.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

//! Records of cells, each with the line that an editor shows it on.
//!
//! This drives the `csv` crate's core parser, because its reader miscounts lines after CRLF and
//! empty rows, and lets a quote that is never closed swallow the rest of the file.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};
use csv_core::ReadRecordResult;

use crate::import::{MAX_ROW_BYTES, input::Text};

pub struct Record {
    pub line: u64,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    cell_count: usize,
}

impl Record {
    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        let ends = &self.ends[..self.cell_count];
        [0].iter().chain(ends).zip(ends).map(|(&start, &end)| &self.bytes[start..end])
    }

    pub fn is_blank(&self) -> bool {
        self.cells().all(|cell| cell.trim_ascii().is_empty())
    }
}

pub struct Records {
    text: Text,
    parser: csv_core::Reader,
    record: Record,
    lines: LineCounter,
}

#[derive(Default)]
struct LineCounter {
    ended: u64,
    previous: u8,
}

impl LineCounter {
    fn pass(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.ended += u64::from(byte == b'\r' || (byte == b'\n' && self.previous != b'\r'));
            self.previous = byte;
        }
    }
}

impl Records {
    pub fn new(text: Text, separator: u8) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(separator).build();
        let record = Record { line: 0, bytes: vec![0; 1024], ends: vec![0; 64], cell_count: 0 };
        Self { text, parser, record, lines: LineCounter::default() }
    }

    pub fn next(&mut self) -> Result<Option<&Record>> {
        let Self { text, parser, record, lines } = self;
        let (mut start, mut length) = (None, 0);
        record.cell_count = 0;
        loop {
            let damaged = || format!("it is cut short or damaged at line {}", lines.ended + 1);
            let buffered = text.fill_buf().with_context(damaged)?;
            let at_end = buffered.is_empty();
            if start.is_none() {
                let blank = buffered.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
                if at_end {
                    return Ok(None);
                } else if blank > 0 {
                    lines.pass(&buffered[..blank]);
                    text.consume(blank);
                    continue;
                }
            }
            record.line = *start.get_or_insert(lines.ended + 1);

            // A last line break ends the last record, unless that is still inside quotes.
            let input = if at_end { b"\n" } else { buffered };
            let (outcome, read, written, ended) =
                parser.read_record(input, &mut record.bytes[length..], &mut record.ends[record.cell_count..]);
            lines.pass(&input[..read]);
            text.consume(if at_end { 0 } else { read });
            length += written;
            record.cell_count += ended;
            match outcome {
                ReadRecordResult::Record | ReadRecordResult::End => return Ok(Some(record)),
                ReadRecordResult::OutputFull => record.bytes.resize(record.bytes.len() * 2, 0),
                ReadRecordResult::OutputEndsFull => record.ends.resize(record.ends.len() * 2, 0),
                ReadRecordResult::InputEmpty => ensure!(
                    !at_end && length + record.cell_count < MAX_ROW_BYTES,
                    "the row on line {} never ends: a quote in it is not closed",
                    record.line
                ),
            }
        }
    }
}

//! A parallel scan of a whole table, a few pages at a time.

use std::{
    collections::VecDeque,
    sync::mpsc::{SyncSender, sync_channel},
    thread,
};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use crate::{
    client::Client,
    transfer::{OWN_DEADLINE, Table},
};

const SEGMENTS: usize = 4;

pub struct Scan<'a> {
    pub client: &'a Client,
    pub table: &'a Table,
    pub with_overdue: bool,
    pub progress: ProgressBar,
}

#[derive(Default)]
pub struct Totals {
    pub items: u64,
    /// Left out although the table still shows them.
    pub overdue: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
    scanned_count: u64,
    last_evaluated_key: Option<serde_json::Value>,
}

impl Scan<'_> {
    /// `render` runs on each segment's thread, and `write` on this one. The segments take turns,
    /// so that the same items always come in the same order.
    pub fn run<T: Send>(
        &self,
        render: impl Fn(&[&RawValue]) -> Result<T> + Sync,
        mut write: impl FnMut(T) -> Result<()>,
    ) -> Result<Totals> {
        thread::scope(|scope| {
            let mut turns = VecDeque::new();
            for segment in 0..SEGMENTS {
                let ((pages, receiver), render) = (sync_channel(1), &render);
                scope.spawn(move || {
                    self.read(segment, render, &pages).or_else(|error| pages.send(Err(error))).ok()
                });
                turns.push_back(receiver);
            }
            let mut totals = Totals::default();
            while let Some(segment) = turns.pop_front() {
                let Ok(page) = segment.recv() else { continue };
                let (rendered, counts) = page?;
                write(rendered)?;
                totals.items += counts.items;
                totals.overdue += counts.overdue;
                self.progress.set_position(totals.items);
                turns.push_back(segment);
            }
            Ok(totals)
        })
    }

    fn read<T>(
        &self,
        segment: usize,
        render: impl Fn(&[&RawValue]) -> Result<T>,
        pages: &SyncSender<Result<(T, Totals)>>,
    ) -> Result<()> {
        let mut request = json!({
            "TableName": self.table.name,
            "Segment": segment,
            "TotalSegments": SEGMENTS,
            "ConsistentRead": true,
            "ReturnExpiry": "OWN",
        });
        if self.table.shows_overdue && !self.with_overdue {
            request["FilterExpression"] = json!("NOT #deadline < :now");
            request["ExpressionAttributeNames"] = json!({ "#deadline": OWN_DEADLINE });
            request["ExpressionAttributeValues"] =
                json!({ ":now": { "N": self.table.now.millis().to_string() } });
        }
        loop {
            let reply = self.client.call_patiently("Scan", request.to_string().as_bytes())?;
            let page: Page = serde_json::from_slice(&reply).context("the reply to Scan is not a page")?;
            let items = page.items.len() as u64;
            let counts = Totals { items, overdue: page.scanned_count.saturating_sub(items) };
            let is_wanted = pages.send(Ok((render(&page.items)?, counts))).is_ok();
            match page.last_evaluated_key {
                Some(key) if is_wanted => request["ExclusiveStartKey"] = key,
                _ => return Ok(()),
            }
        }
    }
}

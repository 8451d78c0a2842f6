//! Runs `SELECT` statements: as a get, as pages of ranges, or as a scan.

use std::collections::BTreeSet;

use base64_simd::URL_SAFE_NO_PAD;
use ebbdb_model::{
    Invalid,
    key::KeyRange,
    partiql::{OrderBy, Statement, Verb, key_named_by, names_partition, ranges_to_read},
    refuse,
};

use super::{BatchStatementOutput, MemberResponse, StatementOutput, lower};
use crate::{
    Result,
    api::{
        ReturnCapacity,
        capacity::{Access, Meter},
        get::KeyedRead,
    },
    expiry::reserved::is_reserved,
    read::{PageRequest, Read, Selection, Source, View},
};

pub(super) struct ParsedSelect<'a> {
    statement: Statement,
    selection: Selection,
    consistent: Option<bool>,
    limit: usize,
    /// A `NextToken` is the position at which the previous page ended.
    resume_after: Option<Vec<u8>>,
    capacity: &'a Option<ReturnCapacity>,
}

fn bad_token() -> Invalid {
    Invalid::new("NextToken does not match request")
}

impl<'a> ParsedSelect<'a> {
    pub fn new(
        mut statement: Statement,
        consistent: Option<bool>,
        limit: Option<i64>,
        next_token: Option<String>,
        capacity: &'a Option<ReturnCapacity>,
    ) -> Result<Self> {
        let resume_after = next_token
            .map(|token| URL_SAFE_NO_PAD.decode_to_vec(token).map_err(|_| bad_token()))
            .transpose()?;
        let limit = limit.map_or(usize::MAX, |limit| limit as usize);
        Ok(Self {
            selection: lower::selection(&mut statement)?,
            statement,
            consistent,
            limit,
            resume_after,
            capacity,
        })
    }

    fn order(&self) -> &[OrderBy] {
        if let Verb::Select { order, .. } = &self.statement.verb { order } else { &[] }
    }

    /// Unlike Query, a keyed statement may not filter even a local index on what it lacks.
    fn check_filter_is_projected(&self, source: Source) -> Result<()> {
        let Some(index) = source.index else { return Ok(()) };
        let names = self.selection.filtered_paths().into_iter().map(|path| path.attribute.as_str());
        let is_held =
            |name: &str| is_reserved(name.as_bytes()) || index.projects(name.as_bytes(), &source.table.key);
        let missing: BTreeSet<_> = names.filter(|name| !is_held(name)).collect();
        if !missing.is_empty() && names_partition(self.selection.filter(), &index.key) {
            refuse!(parameter:
                "Secondary index {} does not project one or more filter attributes: [{}]",
                index.name,
                Vec::from_iter(missing).join(", ")
            );
        }
        Ok(())
    }

    fn ranges(&self, source: Source) -> Result<(Vec<KeyRange>, bool)> {
        if source.key().is_multi_attribute() {
            refuse!(
                "PartiQL statements cannot be executed on tables with multi-attribute HASH keys or multi-attribute \
                 RANGE keys."
            );
        }
        if source.global_index().is_some() && self.consistent == Some(true) {
            refuse!("Strongly consistent read is not supported on Global Secondary Indexes");
        }
        let keyed =
            ranges_to_read(self.selection.filter(), self.order(), source.key(), &source.id().prefix())?;
        source.check_projects(&self.selection, false)?;
        self.check_filter_is_projected(source)?;
        let (mut ranges, forward) = keyed.unwrap_or_else(|| (vec![source.id().range()], true));
        if let Some(position) = &self.resume_after {
            let current = ranges.iter().position(|range| range.contains(position)).ok_or_else(bad_token)?;
            let is_finished = ranges[current].ends_with(position, forward);
            ranges[current].resume_after(position, forward);
            ranges.drain(..current + usize::from(is_finished));
        }
        Ok((ranges, forward))
    }
}

impl Read for ParsedSelect<'_> {
    type Output = StatementOutput;

    async fn read(&self, view: &mut View) -> Result<StatementOutput> {
        let table = view.catalog().table(&self.statement.table)?.clone();
        if self.statement.index.as_ref().is_some_and(|name| table.index(name).is_none()) {
            refuse!("The table does not have the specified index");
        }
        let source = Source::new(&table, self.statement.index.as_deref())?;
        let (mut meter, access) = (Meter::new(self.capacity), Access::read(self.consistent));
        if source.index.is_none()
            && self.order().is_empty()
            && self.resume_after.is_none()
            && let Some(key) = key_named_by(self.selection.filter(), &table.key)?
        {
            let (item, size) = view.get(&table, &table.record_key(&key)?, &self.selection).await?;
            let consumed_capacity = meter.charge(&table, access, size).one();
            return Ok(StatementOutput {
                items: item.into_iter().collect(),
                next_token: None,
                last_evaluated_key: None,
                consumed_capacity,
            });
        }

        let (ranges, forward) = self.ranges(source)?;
        let (limit, selection) = (self.limit, &self.selection);
        let request = PageRequest {
            source,
            ranges: &ranges,
            forward,
            limit,
            selection,
            all_attributes: false,
            count_only: false,
        };
        let page = view.page(&request).await?;
        let stopped_in = page
            .last
            .as_ref()
            .and_then(|(position, _)| ranges.iter().position(|range| range.contains(position)));
        let reached = stopped_in.map_or(ranges.len(), |range| range + 1);
        let consumed_capacity = meter.charge_page(source, &page, reached, access).one();
        let is_end = |position: &[u8]| ranges.last().is_some_and(|range| range.ends_with(position, forward));
        let (position, last_evaluated_key) = page.last.filter(|(position, _)| !is_end(position)).unzip();
        let next_token = position.map(|position| URL_SAFE_NO_PAD.encode_to_string(position));
        Ok(StatementOutput { items: page.items, next_token, last_evaluated_key, consumed_capacity })
    }
}

/// The reads of a batch, each of which succeeds or fails by itself.
pub(super) struct ManyGets<'a> {
    pub gets: Vec<Result<(KeyedRead, Access)>>,
    pub capacity: &'a Option<ReturnCapacity>,
}

impl Read for ManyGets<'_> {
    type Output = BatchStatementOutput;

    async fn read(&self, view: &mut View) -> Result<BatchStatementOutput> {
        let (mut responses, mut meter) = (Vec::with_capacity(self.gets.len()), Meter::new(self.capacity));
        for get in &self.gets {
            let target = get
                .as_ref()
                .map_err(Clone::clone)
                .and_then(|(read, access)| Ok((read, *access, read.target(view)?)));
            responses.push(match target {
                Err(refusal) => MemberResponse::refused(refusal),
                Ok((read, access, (table, key))) => {
                    let (item, size) = view.get(&table, &key, &read.selection).await?;
                    meter.charge(&table, access, size);
                    MemberResponse { table_name: Some(table.name.clone()), result: Ok(item) }
                }
            });
        }
        Ok(BatchStatementOutput { responses, consumed_capacity: meter.all() })
    }
}

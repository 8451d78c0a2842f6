//! ListStreams and DescribeStream.

use ebbdb_model::refuse;

use super::{sequence_number, shard_id, stream_arn, table_and_label};
use crate::{
    Database, Grant, Result,
    access::shows,
    api::{
        KeySchemaElement, ShardFilterType, StreamViewType, TableName, constraints::Constraints,
        table::key_schema_elements,
    },
};

const MAX_LISTED: i64 = 100;

requests! {
    pub struct ListStreams {
        pub table_name: TableName,
        pub limit: Option<i64>,
        pub exclusive_start_stream_arn: Option<String>,
    }

    pub struct DescribeStream {
        pub stream_arn: Option<String>,
        pub limit: Option<i64>,
        pub exclusive_start_shard_id: Option<String>,
        pub shard_filter: Option<ShardFilter>,
    }

    pub struct ShardFilter {
        pub r#type: Option<ShardFilterType>,
        pub shard_id: Option<String>,
    }
}

replies! {
    pub struct ListStreamsOutput {
        pub streams: Vec<StreamSummary>,
        pub last_evaluated_stream_arn: Option<String>,
    }

    pub struct StreamSummary {
        pub stream_arn: String,
        pub stream_label: String,
        pub table_name: String,
    }

    pub struct DescribeStreamOutput {
        pub stream_description: StreamDescription,
    }

    pub struct StreamDescription {
        #[serde(flatten)]
        pub summary: StreamSummary,
        pub stream_status: &'static str,
        pub stream_view_type: StreamViewType,
        pub creation_request_date_time: f64,
        pub key_schema: Vec<KeySchemaElement>,
        pub shards: Vec<ShardDescription>,
    }

    pub struct ShardDescription {
        pub shard_id: String,
        pub sequence_number_range: SequenceNumberRange,
    }

    pub struct SequenceNumberRange {
        pub starting_sequence_number: String,
        /// Only a closed shard has one.
        pub ending_sequence_number: Option<String>,
    }
}

impl Database {
    fn summary(&self, stream: &crate::stream::Stream) -> StreamSummary {
        let stream_arn = stream_arn(&self.shared.options.region, stream);
        StreamSummary { stream_arn, stream_label: stream.label(), table_name: stream.table_name.clone() }
    }

    pub async fn list_streams(&self, request: ListStreams) -> Result<ListStreamsOutput> {
        self.list_streams_within(request, None).await
    }

    /// As if the tables that `grant` covers were the only ones.
    pub async fn list_streams_within(
        &self,
        request: ListStreams,
        grant: Option<&Grant>,
    ) -> Result<ListStreamsOutput> {
        let table = (!request.table_name.is_missing()).then(|| request.table_name.checked()).transpose()?;
        let start = &request.exclusive_start_stream_arn;
        Constraints::default()
            .range("limit", request.limit, 1..=MAX_LISTED)
            .text("exclusiveStartStreamArn", start, 37..=1024)
            .finish()?;
        start.as_deref().map(table_and_label).transpose()?;
        let catalog = self.catalog().await?;
        let wanted =
            catalog.streams.values().filter(|stream| table.is_none_or(|table| stream.table_name == table));
        let mut streams: Vec<_> = wanted.map(|stream| self.summary(stream)).collect();
        streams
            .retain(|stream| Some(&stream.stream_arn) > start.as_ref() && shows(grant, &stream.table_name));
        streams.sort_by(|a, b| a.stream_arn.cmp(&b.stream_arn));
        let limit = request.limit.unwrap_or(MAX_LISTED) as usize;
        let last_evaluated_stream_arn =
            (streams.len() > limit).then(|| streams[limit - 1].stream_arn.clone());
        streams.truncate(limit);
        Ok(ListStreamsOutput { streams, last_evaluated_stream_arn })
    }

    pub async fn describe_stream(&self, request: DescribeStream) -> Result<DescribeStreamOutput> {
        let filter = request.shard_filter.clone().unwrap_or_default();
        Constraints::default()
            .required_text("streamArn", &request.stream_arn, 37..=1024)
            .positive("limit", request.limit)
            .text("exclusiveStartShardId", &request.exclusive_start_shard_id, 28..=65)
            .choice("shardFilter.type", &filter.r#type)
            .text("shardFilter.shardId", &filter.shard_id, 28..=65)
            .finish()?;
        if filter.r#type.is_some() != filter.shard_id.is_some() {
            refuse!("A ShardFilter needs both a Type and a ShardId");
        }
        let view = self.view().await?;
        let stream = view.stream_named(request.stream_arn.as_deref().unwrap_or_default())?;
        let shard = view.shard(stream.id).await?;
        let only_shard = ShardDescription {
            shard_id: shard_id(stream),
            sequence_number_range: SequenceNumberRange {
                starting_sequence_number: sequence_number(0).to_string(),
                ending_sequence_number: shard
                    .closed_at
                    .map(|_| sequence_number(shard.next.saturating_sub(1)).to_string()),
            },
        };
        // A shard that never splits has no children.
        let is_listed =
            filter.r#type.is_none() && Some(&only_shard.shard_id) > request.exclusive_start_shard_id.as_ref();
        let stream_description = StreamDescription {
            summary: self.summary(stream),
            stream_status: if shard.closed_at.is_some() { "DISABLED" } else { "ENABLED" },
            stream_view_type: stream.view_type.clone(),
            creation_request_date_time: stream.created_at.seconds(),
            key_schema: key_schema_elements(&stream.key),
            shards: is_listed.then_some(only_shard).into_iter().collect(),
        };
        Ok(DescribeStreamOutput { stream_description })
    }
}

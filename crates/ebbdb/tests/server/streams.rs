//! DynamoDB Streams, through its own SDK.

use aws_sdk_dynamodb::types::{StreamSpecification, StreamViewType};
use aws_sdk_dynamodbstreams::{
    Client,
    operation::get_records::GetRecordsOutput,
    types::{Record, ShardIteratorType, StreamDescription, StreamStatus},
};

use crate::support::*;

struct Stream {
    client: Client,
    arn: String,
}

async fn streamed_table(view: StreamViewType) -> Outcome<(Table, Stream)> {
    let specification = StreamSpecification::builder().stream_enabled(true).stream_view_type(view).build()?;
    let table = Table::with(|request| request.stream_specification(specification)).await?;
    let arn = table.describe().await?.latest_stream_arn.unwrap();
    let stream = Stream { client: table.server.streams(), arn };
    Ok((table, stream))
}

impl Stream {
    async fn describe(&self) -> Outcome<StreamDescription> {
        Ok(self.client.describe_stream().stream_arn(&self.arn).send().await?.stream_description.unwrap())
    }

    async fn iterator(&self, kind: ShardIteratorType, sequence_number: Option<&str>) -> Outcome<String> {
        let request = self
            .client
            .get_shard_iterator()
            .stream_arn(&self.arn)
            .set_shard_id(self.describe().await?.shards()[0].shard_id.clone())
            .shard_iterator_type(kind)
            .set_sequence_number(sequence_number.map(Into::into));
        Ok(request.send().await?.shard_iterator.unwrap())
    }

    async fn read(&self, iterator: &str) -> Outcome<GetRecordsOutput> {
        Ok(self.client.get_records().shard_iterator(iterator).send().await?)
    }

    async fn read_all(&self) -> Outcome<GetRecordsOutput> {
        self.read(&self.iterator(ShardIteratorType::TrimHorizon, None).await?).await
    }
}

/// Each record's event and sort key, as in `INSERT 1`, and its author if it names one.
fn events(page: &GetRecordsOutput) -> Vec<String> {
    let event = |record: &Record| {
        let mut words = vec![record.event_name()?.as_str(), record.dynamodb()?.keys()?["sk"].as_n().ok()?];
        if let Some(author) = record.user_identity() {
            words.extend(["by", author.r#type()?, author.principal_id()?]);
        }
        Some(words.join(" "))
    };
    page.records().iter().map(|record| event(record).unwrap()).collect()
}

fn sequence_number(record: &Record) -> Option<&str> {
    record.dynamodb()?.sequence_number()
}

#[tokio::test]
async fn each_view_type_carries_its_images() -> Outcome {
    for (view, expected) in [
        (StreamViewType::KeysOnly, [None, None]),
        (StreamViewType::OldImage, [Some("1"), None]),
        (StreamViewType::NewImage, [None, Some("2")]),
        (StreamViewType::NewAndOldImages, [Some("1"), Some("2")]),
    ] {
        let (table, stream) = streamed_table(view.clone()).await?;
        table.fill([1, 2].map(|version| row(1, item! { "version": version }))).await?;

        let page = stream.read_all().await?;

        assert_eq!(events(&page), ["INSERT 1", "MODIFY 1"]);
        let change = page.records()[1].dynamodb().unwrap();
        let images = [change.old_image(), change.new_image()];
        assert_eq!(images.map(|image| Some(image?["version"].as_n().ok()?.as_str())), expected, "{view}");
    }
    Ok(())
}

#[tokio::test]
async fn expiry_is_one_remove_by_the_service_and_a_delete_names_nobody() -> Outcome {
    let (table, stream) = streamed_table(StreamViewType::OldImage).await?;
    enable_ttl(&table.client, TABLE, "expires").await?;
    table.fill([1, 2].map(|sk| row(sk, item! { "expires": START + 1 }))).await?;

    table.delete(key(1)).send().await?;
    table.server.advance_millis(1001);
    table.server.advance_millis(60_000);

    let expected = ["INSERT 1", "INSERT 2", "REMOVE 1", "REMOVE 2 by Service dynamodb.amazonaws.com"];
    assert_eq!(events(&stream.read_all().await?), expected);
    Ok(())
}

#[tokio::test]
async fn write_onto_an_expired_item_is_a_service_remove_and_then_an_insert() -> Outcome {
    let (table, stream) = streamed_table(StreamViewType::KeysOnly).await?;
    table.delay_removal();
    table.put(row(1, item! { "ebb:ttl_ms": 10 })).send().await?;
    table.server.advance_millis(11);

    table.put(key(1)).send().await?;

    let expected = ["INSERT 1", "REMOVE 1 by Service dynamodb.amazonaws.com", "INSERT 1"];
    assert_eq!(events(&stream.read_all().await?), expected);
    Ok(())
}

#[tokio::test]
async fn each_iterator_type_starts_where_it_says() -> Outcome {
    use ShardIteratorType::{AfterSequenceNumber, AtSequenceNumber, Latest, TrimHorizon};
    let (table, stream) = streamed_table(StreamViewType::KeysOnly).await?;
    table.fill([1, 2, 3].map(key)).await?;
    let so_far = stream.read_all().await?;
    let second = sequence_number(&so_far.records()[1]);
    let iterators = [
        stream.iterator(TrimHorizon, None).await?,
        stream.iterator(AtSequenceNumber, second).await?,
        stream.iterator(AfterSequenceNumber, second).await?,
        stream.iterator(Latest, None).await?,
    ];

    table.put(key(4)).send().await?;

    let all = ["INSERT 1", "INSERT 2", "INSERT 3", "INSERT 4"];
    for (skipped, iterator) in iterators.iter().enumerate() {
        assert_eq!(events(&stream.read(iterator).await?), all[skipped..]);
    }
    assert_eq!(events(&stream.read(so_far.next_shard_iterator().unwrap()).await?), ["INSERT 4"]);
    Ok(())
}

#[tokio::test]
async fn disabled_stream_keeps_its_records_in_a_closed_shard() -> Outcome {
    let (table, stream) = streamed_table(StreamViewType::KeysOnly).await?;
    table.put(key(1)).send().await?;

    let off = StreamSpecification::builder().stream_enabled(false).build()?;
    table.client.update_table().table_name(TABLE).stream_specification(off).send().await?;
    table.put(key(2)).send().await?;

    let (described, page) = (stream.describe().await?, stream.read_all().await?);
    let listed = stream.client.list_streams().table_name(TABLE).send().await?;
    let end = described.shards()[0].sequence_number_range().unwrap().ending_sequence_number();
    assert_eq!(listed.streams()[0].stream_arn(), Some(&*stream.arn));
    assert_eq!(described.stream_status, Some(StreamStatus::Disabled));
    assert_eq!(events(&page), ["INSERT 1"]);
    assert_eq!(end, sequence_number(&page.records()[0]));
    assert_eq!(page.next_shard_iterator, None);
    Ok(())
}

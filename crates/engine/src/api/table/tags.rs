//! TagResource, UntagResource and ListTagsOfResource.

use std::collections::BTreeMap;

use ebbdb_model::refuse;

use crate::{
    Database, Error, Result,
    api::{
        Empty,
        constraints::{ACCOUNT, Constraints, numbered, table_in_arn},
        expressions::first_repeat,
    },
    catalog::{Catalog, Table},
};

const MAX_TAGS: usize = 50;

type Tags = BTreeMap<String, String>;

settings! {
    pub struct Tag {
        pub key: Option<String>,
        pub value: Option<String>,
    }
}

requests! {
    pub struct TagResource {
        pub resource_arn: Option<String>,
        pub tags: Option<Vec<Tag>>,
    }

    pub struct UntagResource {
        pub resource_arn: Option<String>,
        pub tag_keys: Option<Vec<String>>,
    }

    pub struct ListTagsOfResource {
        pub resource_arn: Option<String>,
        pub next_token: Option<String>,
    }
}

replies! {
    pub struct TagsOutput {
        pub tags: Vec<Tag>,
    }
}

pub(super) fn add(tags: &mut Tags, given: &Option<Vec<Tag>>) -> Result<()> {
    let mut constraints = Constraints::default();
    for (number, tag) in numbered(given) {
        constraints.required_text(format_args!("tags.{number}.member.key"), &tag.key, 1..=128).required_text(
            format_args!("tags.{number}.member.value"),
            &tag.value,
            0..=256,
        );
    }
    constraints.finish()?;
    let pairs = || given.iter().flatten().filter_map(|tag| tag.key.clone().zip(tag.value.clone()));
    if let Some(key) = first_repeat(pairs().map(|(key, _)| key)) {
        refuse!(parameter: "Duplicate Tag Keys provided as input: Duplicate Tag Key found {key}");
    }
    if let Some((key, _)) = pairs().find(|(key, _)| key.starts_with("aws:")) {
        refuse!(parameter: "Tag Key cannot be prefixed with aws:, Key: {key}");
    }
    let is_forbidden = |symbol: char| symbol.is_ascii_punctuation() && !"+-=._:/@".contains(symbol);
    if let Some(text) = pairs().flat_map(<[_; 2]>::from).find(|text| text.contains(is_forbidden)) {
        refuse!(parameter: "A tag can only contain letters, numbers, spaces and + - = . _ : / @, Tag: {text}");
    }
    tags.extend(pairs());
    if tags.len() > MAX_TAGS {
        refuse!(parameter: "Number of Tags exceed the current limit of {MAX_TAGS} for the provided ResourceArn");
    }
    Ok(())
}

fn tagged_table<'a>(catalog: &'a Catalog, arn: &Option<String>) -> Result<&'a Table> {
    Constraints::default().required_text("resourceArn", arn, 1..=1283).finish()?;
    let arn = arn.as_deref().unwrap_or_default();
    if !arn.starts_with("arn:") {
        refuse!(parameter: "ARNs must start with 'arn:': {arn}");
    }
    let Some(name) = table_in_arn(arn).filter(|name| !name.contains('/')) else {
        refuse!("Invalid TableArn: Invalid ResourceArn provided as input {arn}");
    };
    match catalog.managed_table(name) {
        // AWS does not say what another account lacks.
        Err(_) if arn.split(':').nth(4) != Some(ACCOUNT) => {
            Err(Error::AccessDenied(format!("Not authorized to access a resource of another account: {arn}")))
        }
        found => found.map(|table| &**table),
    }
}

impl Database {
    pub async fn tag_resource(&self, request: TagResource) -> Result<Empty> {
        Constraints::default().required_list("tags", &request.tags, 1..=usize::MAX).finish()?;
        self.edit_tags(request.resource_arn, move |tags| add(tags, &request.tags)).await
    }

    pub async fn untag_resource(&self, request: UntagResource) -> Result<Empty> {
        Constraints::default().required_list("tagKeys", &request.tag_keys, 1..=usize::MAX).finish()?;
        let remove = move |tags: &mut Tags| {
            request.tag_keys.iter().flatten().for_each(|key| drop(tags.remove(key)));
            Ok(())
        };
        self.edit_tags(request.resource_arn, remove).await
    }

    async fn edit_tags(
        &self,
        arn: Option<String>,
        edit: impl Fn(&mut Tags) -> Result<()> + Send + 'static,
    ) -> Result<Empty> {
        let edited = self.write(async move |txn| {
            let mut table = tagged_table(&txn.catalog, &arn)?.clone();
            edit(&mut table.settings.tags)?;
            txn.save_table(table);
            Ok(Empty {})
        });
        edited.await
    }

    pub async fn list_tags_of_resource(&self, request: ListTagsOfResource) -> Result<TagsOutput> {
        if request.next_token.is_some() {
            refuse!("Invalid NextToken: all the tags of a table fit on the first page");
        }
        let catalog = self.catalog().await?;
        let tags = tagged_table(&catalog, &request.resource_arn)?.settings.tags.clone();
        Ok(TagsOutput {
            tags: tags.into_iter().map(|(key, value)| Tag { key: Some(key), value: Some(value) }).collect(),
        })
    }
}

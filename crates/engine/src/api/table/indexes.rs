//! Key schemas and index definitions, from the API's lists to checked schemas and back.

use std::fmt::Display;

use ebbdb_model::{
    Kind,
    key::{KeyAttribute, KeySchema},
    refuse,
};

use super::{
    OnDemandThroughput, ProvisionedThroughput, Throughput, WarmThroughput, settings::check_provisioned,
};
use crate::{
    Result,
    api::{
        AttributeType, KeyType, ProjectionType,
        constraints::{Constraints, numbered},
        expressions::first_repeat,
    },
    catalog::Table,
    expiry::reserved,
    index::Index,
    layout::Id,
};

const MAX_LOCAL: usize = 5;
const MAX_GLOBAL: usize = 20;
/// In the partition key of a global index, and again in its sort key.
const MAX_KEY_ATTRIBUTES: usize = 4;
/// For all the indexes of a table together.
const MAX_PROJECTED: usize = 100;

settings! {
    pub struct AttributeDefinition {
        pub attribute_name: Option<String>,
        pub attribute_type: Option<AttributeType>,
    }

    pub struct KeySchemaElement {
        pub attribute_name: Option<String>,
        pub key_type: Option<KeyType>,
    }

    pub struct IndexProjection {
        pub projection_type: Option<ProjectionType>,
        pub non_key_attributes: Option<Vec<String>>,
    }

    /// A local index has no throughput of its own.
    pub struct IndexDefinition {
        pub index_name: Option<String>,
        pub key_schema: Option<Vec<KeySchemaElement>>,
        pub projection: Option<IndexProjection>,
        pub provisioned_throughput: Option<ProvisionedThroughput>,
        pub on_demand_throughput: Option<OnDemandThroughput>,
        pub warm_throughput: Option<WarmThroughput>,
    }
}

pub(super) type Definitions = Option<Vec<AttributeDefinition>>;

pub(super) fn check_definitions(constraints: &mut Constraints, definitions: &Definitions) {
    for (number, definition) in numbered(definitions) {
        let path = format_args!("attributeDefinitions.{number}.member");
        constraints
            .required_text(format_args!("{path}.attributeName"), &definition.attribute_name, 1..=255)
            .required_choice(format_args!("{path}.attributeType"), &definition.attribute_type);
    }
}

pub(super) fn defined_names(definitions: &Definitions) -> impl Iterator<Item = &str> {
    definitions.iter().flatten().filter_map(|definition| definition.attribute_name.as_deref())
}

pub(super) fn check_key_schema(
    constraints: &mut Constraints,
    prefix: impl Display,
    elements: &Option<Vec<KeySchemaElement>>,
    most: usize,
) {
    for (number, element) in numbered(elements) {
        let path = format_args!("{prefix}keySchema.{number}.member");
        constraints
            .required_text(format_args!("{path}.attributeName"), &element.attribute_name, 1..=255)
            .required_choice(format_args!("{path}.keyType"), &element.key_type);
    }
    let shown = elements.iter().flatten().map(|element| {
        let key_type = element.key_type.as_ref().map_or("null", KeyType::as_str);
        format!("KeySchemaElement(attributeName={}, keyType={key_type})", element.name())
    });
    let (shown, path) = (shown.collect::<Vec<_>>(), format_args!("{prefix}keySchema"));
    match elements {
        None => constraints.required(path, elements),
        Some(_) => constraints.length(path, format_args!("[{}]", shown.join(", ")), shown.len(), 1..=most),
    };
}

impl KeySchemaElement {
    fn name(&self) -> &str {
        self.attribute_name.as_deref().unwrap_or_default()
    }
}

/// `most` is how many attributes each of the partition key and the sort key may have.
pub(super) fn key_schema(
    elements: &Option<Vec<KeySchemaElement>>,
    definitions: &Definitions,
    most: usize,
) -> Result<KeySchema> {
    let elements = elements.as_deref().unwrap_or_default();
    let hashes = elements.iter().take_while(|element| element.key_type == Some(KeyType::Hash)).count();
    if hashes == 0 {
        refuse!("Invalid KeySchema: The first KeySchemaElement is not a HASH key type");
    }
    if first_repeat(elements.iter().map(KeySchemaElement::name)).is_some() {
        refuse!(
            "Invalid KeySchema: Both the Hash Key and the Range Key element in the KeySchema have the same name"
        );
    }
    if hashes > 1 && most == 1 {
        refuse!("Invalid KeySchema: The second KeySchemaElement is not a RANGE key type");
    }
    if elements[hashes..].iter().any(|element| element.key_type == Some(KeyType::Hash)) {
        refuse!("Invalid KeySchema: All HASH key attributes must precede the RANGE key attributes");
    }
    if hashes.max(elements.len() - hashes) > most {
        refuse!("Invalid KeySchema: A key can have at most {most} HASH and {most} RANGE attributes");
    }

    let mut partition = Vec::new();
    for name in elements.iter().map(KeySchemaElement::name) {
        reserved::check_ordinary(name, "a key")?;
        let definition = definitions
            .iter()
            .flatten()
            .find(|definition| definition.attribute_name.as_deref() == Some(name));
        let Some(kind) =
            definition.and_then(|found| Kind::from_name(found.attribute_type.as_ref()?.as_str().as_bytes()))
        else {
            refuse!(parameter:
                "Some index key attributes are not defined in AttributeDefinitions. Keys: [{}], AttributeDefinitions: [{}]",
                elements.iter().map(KeySchemaElement::name).collect::<Vec<_>>().join(", "),
                defined_names(definitions).collect::<Vec<_>>().join(", ")
            );
        };
        partition.push(KeyAttribute { name: name.into(), kind });
    }
    Ok(KeySchema { sort: partition.split_off(hashes), partition })
}

pub(in crate::api) fn key_schema_elements(schema: &KeySchema) -> Vec<KeySchemaElement> {
    let elements = schema.attributes().enumerate().map(|(position, attribute)| KeySchemaElement {
        attribute_name: Some(attribute.name.clone()),
        key_type: Some(if position < schema.partition.len() { KeyType::Hash } else { KeyType::Range }),
    });
    elements.collect()
}

impl IndexDefinition {
    pub(in crate::api) fn of(index: &Index) -> Self {
        Self {
            index_name: Some(index.name.clone()),
            key_schema: Some(key_schema_elements(&index.key)),
            projection: Some(index.projection.clone()),
            provisioned_throughput: index.throughput.provisioned.clone(),
            ..Self::default()
        }
    }

    /// Whether it has the name, key and projection of `index`.
    pub(in crate::api) fn describes(&self, index: &Index) -> bool {
        let own = Self::of(index);
        (&self.index_name, &self.key_schema, &self.projection)
            == (&own.index_name, &own.key_schema, &own.projection)
    }

    pub(in crate::api) fn check(&self, constraints: &mut Constraints, prefix: impl Display, global: bool) {
        let name = format_args!("{prefix}indexName");
        constraints.required(name, &self.index_name).name(name, self.index_name.as_deref());
        check_key_schema(
            constraints,
            &prefix,
            &self.key_schema,
            if global { 2 * MAX_KEY_ATTRIBUTES } else { 2 },
        );
        check_provisioned(constraints, &prefix, &self.provisioned_throughput);
        constraints.required(format_args!("{prefix}projection"), &self.projection);
        if let Some(projection) = &self.projection {
            constraints
                .choice(format_args!("{prefix}projection.projectionType"), &projection.projection_type)
                .list(
                    format_args!("{prefix}projection.nonKeyAttributes"),
                    &projection.non_key_attributes,
                    1..=20,
                );
            for (number, name) in numbered(&projection.non_key_attributes) {
                let path = format_args!("{prefix}projection.nonKeyAttributes.{number}.member");
                constraints.length(path, name, name.len(), 1..=255);
            }
        }
    }

    /// The index that this defines, if `table` can take it. Its id is yet to be given.
    pub(super) fn index(&self, table: &Table, definitions: &Definitions, global: bool) -> Result<Index> {
        let name = self.index_name.clone().unwrap_or_default();
        if !global && table.key.sort.is_empty() {
            refuse!(parameter: "Table KeySchema does not have a range key, which is required when specifying a LocalSecondaryIndex");
        }
        let key = key_schema(&self.key_schema, definitions, if global { MAX_KEY_ATTRIBUTES } else { 1 })?;
        let projection = self.projection.clone().unwrap_or_default();
        projection.check()?;
        let mut throughput = Throughput::default();
        throughput.update(&self.provisioned_throughput, &self.on_demand_throughput, &self.warm_throughput);
        let index = Index { id: Id::SYSTEM, name, global, key, projection, throughput, backfilling: false };
        if global { check_global(&index, table) } else { check_local(&index, table) }?;
        check_room(&index, table).map(|()| index)
    }
}

impl IndexProjection {
    fn check(&self) -> Result<()> {
        match (&self.projection_type, &self.non_key_attributes) {
            (None, _) => refuse!(parameter: "Unknown ProjectionType: null"),
            (Some(ProjectionType::Include), None) => {
                refuse!(parameter: "ProjectionType is INCLUDE, but NonKeyAttributes is not specified")
            }
            (Some(ProjectionType::Include), Some(names)) => {
                if let Some(name) = first_repeat(names) {
                    refuse!(parameter: "Duplicate element in NonKeyAttributes: {name}");
                }
                Ok(names
                    .iter()
                    .try_for_each(|name| reserved::check_ordinary(name, "a projected attribute"))?)
            }
            (Some(other), Some(_)) => {
                refuse!(parameter: "ProjectionType is {}, but NonKeyAttributes is specified", other.as_str())
            }
            (Some(_), None) => Ok(()),
        }
    }
}

fn check_local(Index { name, key, throughput, .. }: &Index, table: &Table) -> Result<()> {
    if key.sort.is_empty() {
        refuse!(parameter: "Index KeySchema does not have a range key for index: {name}");
    }
    if key.partition != table.key.partition {
        refuse!(parameter:
            "Index KeySchema does not have the same leading hash key as table KeySchema for index: {name}. \
             index hash key: {}, table hash key: {}",
            key.partition[0].name,
            table.key.partition[0].name
        );
    }
    if *throughput != Throughput::default() {
        refuse!(parameter: "A local index uses the throughput of its table: {name}");
    }
    Ok(())
}

fn check_global(Index { name, throughput, .. }: &Index, table: &Table) -> Result<()> {
    match (table.settings.pay_per_request, &throughput.provisioned) {
        (true, Some(_)) => refuse!(parameter:
            "ProvisionedThroughput should not be specified for index: {name} when BillingMode is PAY_PER_REQUEST"
        ),
        (false, None) => refuse!(parameter: "ProvisionedThroughput must be specified for index: {name}"),
        _ => Ok(()),
    }
}

fn check_room(index: &Index, table: &Table) -> Result<()> {
    if table.index(&index.name).is_some() {
        refuse!(parameter: "Duplicate index name: {}", index.name);
    }
    let siblings = table.indexes.iter().filter(|other| other.global == index.global).count();
    if index.global && siblings == MAX_GLOBAL {
        refuse!(parameter: "GlobalSecondaryIndex count exceeds the per-table limit of {MAX_GLOBAL}");
    }
    if !index.global && siblings == MAX_LOCAL {
        refuse!(parameter: "Number of LocalSecondaryIndexes exceeds per-table limit of {MAX_LOCAL}");
    }
    let all = table.indexes.iter().chain([index]);
    if all.flat_map(|index| index.projection.non_key_attributes.iter().flatten()).count() > MAX_PROJECTED {
        refuse!(parameter: "Number of projected attributes in all indexes exceeds limit of {MAX_PROJECTED}");
    }
    Ok(())
}

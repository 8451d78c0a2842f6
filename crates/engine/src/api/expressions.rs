//! A request says what it wants either in expressions or in the legacy parameters. This checks
//! that it keeps to one style, and lowers either to the same trees.

use ebbdb_model::{
    expression::{Condition, Names, Path, Placeholders, Projection, Values},
    refuse,
};

use crate::{Result, catalog::Table, read::Shape};

/// Parameters by name, and whether the request has each.
pub(super) type Given<'a> = &'a [(&'static str, bool)];

pub(super) fn placeholders<'a>(
    legacy: Given,
    expressions: Given,
    names: &'a Option<Names>,
    values: &'a Option<Values>,
) -> Result<Placeholders<'a>> {
    let any = |parameters: Given| parameters.iter().any(|(_, given)| *given);
    let list = |parameters: Given| {
        parameters.iter().filter(|(_, given)| *given).map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
    };
    if any(legacy) && any(expressions) {
        refuse!(
            "Can not use both expression and non-expression parameters in the same request: \
             Non-expression parameters: {{{}}} Expression parameters: {{{}}}",
            list(legacy),
            list(expressions)
        );
    }
    if names.is_some() && !any(expressions) {
        refuse!("ExpressionAttributeNames can only be specified when using expressions");
    }
    if values.is_some() && !any(expressions) {
        let absent: Vec<_> =
            expressions.iter().map(|(name, _)| *name).filter(|name| *name != PROJECTION).collect();
        let verb = if absent.len() == 1 { "is" } else { "are" };
        refuse!(
            "ExpressionAttributeValues can only be specified when using expressions: {} {verb} null",
            absent.join(" and ")
        );
    }
    Ok(Placeholders::new(names.as_ref(), values.as_ref())?)
}

pub(super) const PROJECTION: &str = "ProjectionExpression";

pub(super) fn condition(
    placeholders: &mut Placeholders,
    parameter: &str,
    text: &Option<String>,
) -> Result<Option<Condition>> {
    Ok(text.as_ref().map(|text| placeholders.condition(parameter, text)).transpose()?)
}

pub(super) fn shape(
    placeholders: &mut Placeholders,
    expression: &Option<String>,
    attributes_to_get: &Option<Vec<String>>,
) -> Result<Shape> {
    if let Some(text) = expression {
        return Ok(Shape::Projected(placeholders.projection(text)?));
    }
    let Some(names) = attributes_to_get else { return Ok(Shape::Whole) };
    if let Some(name) = first_repeat(names) {
        refuse!(parameter: "Duplicate value in attribute name: {name}");
    }
    Ok(Shape::Projected(Projection::new(
        names.iter().map(|name| Path::checked(name)).collect::<Result<_, _>>()?,
    )?))
}

/// Refuses a path that leads into a key attribute of the table or of one of its indexes.
pub(super) fn check_keys_are_scalars<'a>(
    table: &Table,
    paths: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    for Path { attribute, .. } in paths.into_iter().filter(|path| !path.is_top_level()) {
        if table.key_attributes().any(|key| key.name == *attribute) {
            refuse!(
                "Key attributes must be scalars; list random access '[]' and map lookup '.' are not allowed: \
                 {}Key: {attribute}",
                if table.key.contains(attribute.as_bytes()) { "" } else { "Index" }
            );
        }
    }
    Ok(())
}

pub(super) fn first_repeat<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut seen = std::collections::BTreeSet::new();
    values.into_iter().find_map(|value| seen.replace(value))
}

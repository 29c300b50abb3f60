//! The columns that say when a field is, and of which ensemble member and level.

use std::collections::BTreeSet;
use std::sync::Arc;

use table::{Column, ColumnType, Field, Role};

use super::field::{GribField, IndexedField};
use crate::columns::{self, NUMBER, STEP, TIME, VALID_TIME};
use crate::labels;

pub(super) const MICROS_PER_SECOND: i64 = 1_000_000;
const DIRECTION: &str = "directionNumber";
const FREQUENCY: &str = "frequencyNumber";

/// The name and the constant value of each coordinate of a field.
pub(super) fn coordinates(field: &GribField) -> Vec<(Arc<str>, Column)> {
    let timing = field.timing;
    let mut columns = vec![
        (TIME.into(), Column::timestamp(timing.time * MICROS_PER_SECOND)),
        (STEP.into(), Column::double(timing.step as f64)),
        (VALID_TIME.into(), Column::timestamp(timing.valid_time * MICROS_PER_SECOND)),
    ];
    if let Some(number) = field.number {
        columns.push((NUMBER.into(), Column::integer(number)));
    }
    if let Some(bin) = field.spectrum {
        columns.push((DIRECTION.into(), Column::integer(bin.direction)));
        columns.push((FREQUENCY.into(), Column::integer(bin.frequency)));
    }
    if let Some(level) = field.product.row_level() {
        columns.push((level.kind.clone(), Column::double(level.value)));
        if let Some(bottom) = level.bottom {
            columns.push((bottom_key(&level.kind), Column::double(bottom)));
        }
    }
    columns.extend(field.labels.iter().map(|(key, value)| (key.clone(), Column::text(value))));
    columns
}

/// The columns that [`coordinates`] gives for any of these fields, but for the labels that users ask for.
pub(super) fn coordinate_fields(fields: &[IndexedField]) -> Vec<Field> {
    let coordinate = |key: &str, kind| Field::new(key, kind, Role::Coordinate);
    let mut columns = [TIME, STEP, VALID_TIME].map(columns::field).to_vec();
    if fields.iter().any(|indexed| indexed.field.number.is_some()) {
        columns.push(columns::field(NUMBER));
    }
    if fields.iter().any(|indexed| indexed.field.spectrum.is_some()) {
        columns.push(coordinate(DIRECTION, ColumnType::Int64));
        columns.push(coordinate(FREQUENCY, ColumnType::Int64));
    }

    columns.extend(fields.iter().find_map(|indexed| labels::member_field(&indexed.field.labels)));

    let levels = fields.iter().filter_map(|indexed| indexed.field.product.row_level());
    let kinds: BTreeSet<_> = levels.map(|level| (&*level.kind, level.bottom.is_some())).collect();
    for (kind, is_layer) in kinds {
        columns.push(coordinate(kind, ColumnType::Float64));
        if is_layer {
            columns.push(coordinate(&bottom_key(kind), ColumnType::Float64));
        }
    }
    columns
}

/// The name of the column with the bottom of a kind of layer.
fn bottom_key(kind: &str) -> Arc<str> {
    format!("{kind}_bottom").into()
}

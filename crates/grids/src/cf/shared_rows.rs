//! Lets the members of an archive, and the groups of a file, share rows where they have the same coordinates and labels.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow_array::Array;
use store::Digest;
use table::{Role, Value};

use super::cf_table::{CfColumn, CfTable};
use super::layers;
use crate::{Conventions, Result, labels};

/// Joins the tables that have the same rows. They keep the order of the first of each.
pub(super) fn join(tables: Vec<CfTable>, conventions: &Conventions) -> Result<Vec<CfTable>> {
    let mut count_by_shape = BTreeMap::<_, usize>::new();
    for table in &tables {
        *count_by_shape.entry(table.shape.clone()).or_default() += 1;
    }

    let mut sets = Vec::<Vec<CfTable>>::new();
    // Only tables with the same key are compared in full, which keeps a large archive quick.
    let mut candidates_by_key = BTreeMap::<_, Vec<usize>>::new();
    for table in tables {
        let key = if count_by_shape[&table.shape] > 1 { Some(row_key(&table)?) } else { None };
        let candidates = candidates_by_key.entry((table.shape.clone(), key)).or_default();
        let mut found = None;
        for &index in candidates.iter() {
            if found.is_none() && have_same_rows(&sets[index][0], &table, conventions)? {
                found = Some(index);
            }
        }
        match found {
            Some(index) => sets[index].push(table),
            None => {
                candidates.push(sets.len());
                sets.push(vec![table]);
            }
        }
    }
    Ok(sets.into_iter().map(|set| join_set(set, conventions)).collect::<Result<Vec<_>>>()?.concat())
}

/// A digest that is the same for tables which share rows, and that tells most others apart.
pub(super) fn row_key(table: &CfTable) -> Result<u64> {
    const MOST_VALUES: usize = 1 << 16;
    let mut ends = BTreeMap::new();
    for column in table.coordinates.iter().filter(|column| !is_height_of_variables(column)) {
        let is_small = column.variable().is_some_and(|variable| variable.size() <= MOST_VALUES);
        if is_small
            && column.projected_grid().is_none()
            && let Some(values) = column.read_all()?
        {
            ends.insert(&column.field.key, [0, values.len() - 1].map(|index| Value::at(values, index)));
        }
    }
    Ok(Digest::of_json(&(&table.shape, ends, &table.labels)).short())
}

/// Whether it is a single height, as that of 2 m which CMIP gives its temperatures, and does not give its rain.
pub(super) fn is_height_of_variables(column: &CfColumn) -> bool {
    column.axes.is_empty() && layers::is_vertical(column) && layers::conversion_to_hpa(column).is_none()
}

fn have_same_rows(a: &CfTable, b: &CfTable, conventions: &Conventions) -> Result<bool> {
    let matters = |column: &&CfColumn| conventions.is_legacy || !is_height_of_variables(column);
    let count = |table: &CfTable| table.coordinates.iter().filter(matters).count();
    if a.labels != b.labels || count(a) != count(b) {
        return Ok(false);
    }
    for ours in a.coordinates.iter().filter(matters) {
        if !has_coordinate(b, ours)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn has_coordinate(table: &CfTable, column: &CfColumn) -> Result<bool> {
    table.coordinate(&column.field.key).map_or(Ok(false), |own| own.has_same_values(column))
}

/// If two members have the same variable, nothing says which of them the other variables belong with. So each member
/// then keeps rows of its own.
fn join_set(mut tables: Vec<CfTable>, conventions: &Conventions) -> Result<Vec<CfTable>> {
    let mut seen = HashSet::new();
    let repeats_a_variable = !tables.iter().flat_map(|table| &table.variables).all(|it| seen.insert(&it.field.key));
    if conventions.is_legacy || !repeats_a_variable {
        return Ok(vec![into_one(tables)?]);
    }

    let member_of = |table: &CfTable| table.columns().next().map(|column| column.member.clone()).unwrap_or_default();
    let mut by_member = BTreeMap::<Arc<str>, Vec<_>>::new();
    for table in tables.drain(..) {
        by_member.entry(member_of(&table)).or_default().push(table);
    }
    let is_archive = by_member.len() > 1;
    for (member, of_member) in by_member {
        let table = tables.push_mut(into_one(of_member)?);
        if is_archive {
            table.labels = labels::with_member(&table.labels, &member);
        }
    }
    Ok(tables)
}

fn into_one(mut tables: Vec<CfTable>) -> Result<CfTable> {
    keep_heights_with_their_variables(&mut tables)?;
    let mut joined = tables.remove(0);
    for mut column in tables.into_iter().flat_map(|table| table.variables) {
        let mut wanted = column.field.key.to_string();
        if !joined.is_key_free(&wanted) {
            let member_stem = column.member.rsplit_once('.').map_or(&*column.member, |(stem, _)| stem);
            wanted = format!("{wanted}_{member_stem}");
        }
        column.field.key = joined.claim_key(&wanted);
        joined.variables.push(column);
    }
    Ok(joined)
}

/// A height that not all of the tables have is no coordinate of their shared rows. It becomes a column such as
/// `tas_height`.
fn keep_heights_with_their_variables(tables: &mut [CfTable]) -> Result<()> {
    let mut differing = HashSet::new();
    for column in tables.iter().flat_map(|table| &table.coordinates).filter(|column| is_height_of_variables(column)) {
        for table in tables.iter() {
            if !differing.contains(&column.field.key) && !has_coordinate(table, column)? {
                differing.insert(column.field.key.clone());
            }
        }
    }
    for table in tables {
        let Some(variable) = table.variables.first().map(|column| column.field.key.clone()) else { continue };
        let heights: Vec<_> =
            table.coordinates.extract_if(.., |column| differing.contains(&column.field.key)).collect();
        for mut height in heights {
            height.field.key = table.claim_key(&format!("{variable}_{}", height.field.key));
            height.field.role = Role::Variable;
            table.variables.push(height);
        }
    }
    Ok(())
}

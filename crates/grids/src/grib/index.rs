//! Reads the headers of all fields of a file, and gives each its rows and its column.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use store::{Digest, Share};

use super::alignment::GridGroups;
use super::coordinates::{MICROS_PER_SECOND, coordinate_fields};
use super::field::{GribField, IndexedField};
use super::layout::CELL;
use super::product::Product;
use super::scan::scan;
use super::{filter, naming, reanalysis, vectors};
use crate::archive::Member;
use crate::labels::LabelValues;
use crate::{FileSummary, GribLayout, Result, Selection, columns, labels};

/// A message lists up to this many of the values that a key has.
const LISTED_VALUES: usize = 30;

/// The fields of a file, before anything is selected.
pub(crate) struct GribIndex {
    pub(super) members: Vec<Arc<Member>>,
    pub(super) grids: Arc<GridGroups>,
    /// Sorted by their row keys.
    pub(super) fields: Vec<IndexedField>,
}

impl GribIndex {
    /// Indexes the members of an archive as if they were one file.
    pub fn new(members: Vec<Member>, selection: &Selection, summary: &mut FileSummary) -> Result<Self> {
        let mut fields = read_headers(&members, selection, summary)?;
        if selection.grib_layout == GribLayout::Wide {
            move_levels_into_names(&mut fields);
        }

        let mut grids = GridGroups::default();
        let mut fields = assign_rows(fields, &mut grids);
        if members.len() > 1 && !selection.conventions.is_legacy && label_rival_members(&mut fields, &members)? {
            fields = assign_rows(fields.into_iter().map(|indexed| indexed.field).collect(), &mut grids);
        }
        avoid_names_of_coordinates(&mut fields, &grids);
        naming::separate(&mut fields, |field| digest_of_bytes(field, &members))?;

        Ok(Self { members: members.into_iter().map(Arc::new).collect(), grids: Arc::new(grids), fields })
    }
}

/// The fields that pass `filter_by_keys`. As in cfgrib, the others have no say in the names.
fn read_headers(members: &[Member], selection: &Selection, summary: &mut FileSummary) -> Result<Vec<GribField>> {
    let wanted = &selection.options.filter_by_keys;
    let turns_winds = selection.conventions.turns_winds();
    let mut fields = Vec::new();
    let mut unselected_components = Vec::new();
    // What the filter's keys hold in the file, to explain why no field passes.
    let mut seen_values = BTreeMap::<&str, BTreeSet<String>>::new();

    for (index, member) in members.iter().enumerate() {
        let scanned = scan(&member.reader, index, &selection.variables, &mut |mut field, keys| {
            summary.fields_read += 1;
            // The filter and the labels see the keys as ecCodes gives them, whatever the time axis.
            let passes = filter::passes(wanted, &field, keys);
            let value_of = |key: &str| filter::spellings(key, &field, keys).into_iter().next();
            field.labels = selection.labels.with_attributes(&member.labels, value_of);
            let stored_timing = field.timing;
            field.timing = reanalysis::conform(stored_timing, keys, &selection.conventions);
            summary.add_file_time(field.timing.time * MICROS_PER_SECOND);
            if passes {
                return fields.push(field);
            }
            if turns_winds && vectors::along_grid(&field).is_some() {
                unselected_components.push(field.clone());
            }
            field.timing = stored_timing;
            if fields.is_empty() {
                for key in wanted.keys() {
                    let usual_spelling = filter::spellings(key, &field, keys).into_iter().next();
                    seen_values.entry(key).or_default().extend(usual_spelling);
                }
            }
        });
        if let Some(note) = scanned.map_err(|error| Member::name_in_error(&member.name, error))? {
            summary.add_note(note);
        }
    }

    if fields.is_empty() {
        summary.left_out = Some(why_no_field_passes(&seen_values));
    }
    if turns_winds {
        vectors::pair(&mut fields, &unselected_components);
    }
    Ok(fields)
}

/// Names the member in the labels of all fields on those rows where two members have other values of one variable.
/// Returns whether there are such rows.
fn label_rival_members(fields: &mut [IndexedField], members: &[Member]) -> Result<bool> {
    let mut has_labelled = false;
    for same_rows in fields.chunk_by_mut(|a, b| a.row_key == b.row_key) {
        let mut firsts = foldhash::HashMap::<_, &GribField>::default();
        let mut has_rivals = false;
        for IndexedField { field, column, .. } in same_rows.iter() {
            let Product { level, step_type, .. } = &*field.product;
            let variable =
                (column, &level.kind, level.value.to_bits(), step_type, field.timing.period, field.stored_step);
            let first = *firsts.entry(variable).or_insert(field);
            if !has_rivals && first.archive_member != field.archive_member {
                has_rivals = digest_of_bytes(first, members)? != digest_of_bytes(field, members)?;
            }
        }
        for IndexedField { field, .. } in same_rows.iter_mut().filter(|_| has_rivals) {
            field.labels = labels::with_member(&field.labels, &members[field.archive_member].name);
        }
        has_labelled |= has_rivals;
    }
    Ok(has_labelled)
}

fn why_no_field_passes(seen_values: &BTreeMap<&str, BTreeSet<String>>) -> String {
    let mut clauses = Vec::new();
    for (key, values) in seen_values {
        let listed: Vec<_> = values.iter().take(LISTED_VALUES).map(String::as_str).collect();
        clauses.push(format!("{key} is one of [{}]", listed.join(", ")));
    }
    format!("no field passes filter_by_keys; {}", clauses.join(" and "))
}

fn move_levels_into_names(fields: &mut [GribField]) {
    struct Widened {
        wide: Arc<Product>,
        /// Kept alive, so that no other product can get its address.
        _narrow: Arc<Product>,
    }

    let mut by_address = foldhash::HashMap::default();
    for field in fields {
        let narrow = &field.product;
        let widen = || Widened { wide: Arc::new(narrow.widened()), _narrow: narrow.clone() };
        field.product = by_address.entry(Arc::as_ptr(narrow)).or_insert_with(widen).wide.clone();
    }
}

/// Sorts the fields. Those with the same times, member, level, points and labels get the same row key.
fn assign_rows(fields: Vec<GribField>, grids: &mut GridGroups) -> Vec<IndexedField> {
    let mut grouped = Vec::with_capacity(fields.len());
    for field in fields {
        let grid_group = field.grid.as_ref().ok().map(|grid| grids.add(grid));
        grouped.push(GroupedField { field, grid_group });
    }
    grouped.sort_by(GroupedField::row_order);

    let mut row_keys = Vec::with_capacity(grouped.len());
    for (row_key, same_rows) in grouped.chunk_by(|a, b| a.row_order(b).is_eq()).enumerate() {
        row_keys.extend(std::iter::repeat_n(row_key, same_rows.len()));
    }

    let with_key = |(GroupedField { field, .. }, row_key)| {
        let column = field.product.column.clone();
        IndexedField { field, row_key, column }
    };
    grouped.into_iter().zip(row_keys).map(with_key).collect()
}

/// A field with the group of its grid, if that is supported.
struct GroupedField {
    field: GribField,
    grid_group: Option<usize>,
}

impl GroupedField {
    fn row_order(&self, other: &Self) -> Ordering {
        self.times_and_member()
            .cmp(&other.times_and_member())
            .then_with(|| self.level().partial_cmp(&other.level()).expect("levels are numbers"))
            .then(self.grid_group.cmp(&other.grid_group))
            .then_with(|| LabelValues::cmp(&self.field.labels, &other.field.labels))
    }

    fn times_and_member(&self) -> impl Ord {
        let GribField { timing, number, spectrum, .. } = self.field;
        (timing.time, timing.step, timing.valid_time, number, spectrum)
    }

    fn level(&self) -> Option<(&str, f64, Option<f64>)> {
        self.field.product.row_level().map(|level| (&*level.kind, level.value, level.bottom))
    }
}

/// Adds `_value` to each variable that has the name of a coordinate.
fn avoid_names_of_coordinates(fields: &mut [IndexedField], grids: &GridGroups) {
    let coordinates = coordinate_fields(fields);
    let has_cells = grids.first_grids.iter().any(|grid| grid.is_unstructured());
    for indexed in fields {
        let name = &*indexed.column;
        let is_coordinate = columns::is_standard(name)
            || (has_cells && name == CELL)
            || coordinates.iter().any(|coordinate| *coordinate.key == *name);
        if is_coordinate {
            indexed.column = format!("{name}_value").into();
        }
    }
}

fn digest_of_bytes(field: &GribField, members: &[Member]) -> Result<Digest> {
    let range = &field.byte_range;
    let bytes = members[field.archive_member].reader.window(range.start, range.end - range.start)?;
    Ok(Digest::of_content(&bytes, &Share::WHOLE)?)
}

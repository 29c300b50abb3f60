//! Selects fields from the index of a file, and cuts them into splits.

use std::collections::BTreeSet;
use std::sync::Arc;

use store::Digest;
use table::{Field, Filter, Query, Role, Value};

use super::coordinates::{MICROS_PER_SECOND, coordinate_fields, coordinates};
use super::field::{GribField, IndexedField};
use super::field_reader::{self, CACHED_POINTS};
use super::index::GribIndex;
use super::layout::Layout;
use super::rows::{GribRows, Layouts, Split};
use super::unsupported::Unsupported;
use crate::archive::Member;
use crate::columns::period_field;
use crate::error::bad_input;
use crate::{FileSummary, Level, Result, Selection};

impl GribIndex {
    /// The rows that `selection` takes and `query` does not rule out. Tells `summary` what they are.
    pub fn scan(&self, selection: &Selection, query: &Query, summary: &mut FileSummary) -> Result<GribRows> {
        let mut rows = GribRows {
            members: self.members.clone(),
            layouts: Layouts::new(self.grids.clone(), selection)?,
            fields: self.fields.clone(),
            splits: Vec::new(),
            cache: Arc::new(field_reader::new_cache()),
            only_coordinates: false,
            query: query.clone(),
            options: selection.options.clone(),
            decoding_notes: summary.decoding_notes.clone(),
        };

        rows.select_variables(selection, summary);
        rows.select_dates(selection, summary);
        rows.select_layers(selection, summary);
        for filter in &query.filters {
            rows.apply_filter(filter);
        }
        rows.refuse_unsupported()?;
        rows.drop_grids_without_rows(summary);

        rows.cut_into_splits(selection, summary);
        rows.report_columns(summary)?;
        Ok(rows)
    }
}

impl GribRows {
    fn select_variables(&mut self, selection: &Selection, summary: &mut FileSummary) {
        let names: BTreeSet<&str> = self.fields.iter().map(|indexed| &*indexed.column).collect();
        summary.variables.extend(names.into_iter().map(str::to_owned));

        let dropped = &selection.options.drop_variables;
        self.fields.retain(|indexed| !dropped.iter().any(|name| is_called(indexed, name)));

        let wanted = &selection.variables;
        if wanted.is_empty() {
            return;
        }
        let coordinates = self.all_coordinate_fields();
        let is_coordinate = |name: &String| coordinates.iter().any(|field| *field.key == **name);
        for name in wanted {
            if is_coordinate(name) || self.fields.iter().any(|indexed| is_called(indexed, name)) {
                summary.found.insert(name.clone());
            }
        }

        self.only_coordinates = wanted.iter().all(is_coordinate);
        if !self.only_coordinates {
            self.fields.retain(|indexed| wanted.iter().any(|name| is_called(indexed, name)));
        }
    }

    fn select_dates(&mut self, selection: &Selection, summary: &mut FileSummary) {
        let Some(first) = self.fields.first().map(time_in_micros) else { return };
        let Some(last) = self.fields.last().map(time_in_micros) else { return };

        self.fields.retain(|indexed| selection.takes_time(time_in_micros(indexed)));
        if self.fields.is_empty() {
            summary.leave_out_times(first, last);
        }
    }

    fn select_layers(&mut self, selection: &Selection, summary: &mut FileSummary) {
        let mut retain = |what: &str, is_taken: &dyn Fn(&GribField) -> bool| {
            let had_fields = !self.fields.is_empty();
            self.fields.retain(|indexed| is_taken(&indexed.field));
            if had_fields && self.fields.is_empty() {
                summary.leave_out_layers(what);
            }
        };
        retain("levels", &|field| selection.levels.is_empty() || selection.levels.iter().any(|it| is_at(field, it)));
        retain("steps", &|field| selection.takes_step(field.timing.step as f64));
        retain("members", &|field| selection.takes_member(field.number.unwrap_or(0) as f64));
    }

    /// Drops the fields that a filter rules out, if it is on a time, a member or a level.
    fn apply_filter(&mut self, filter: &Filter) {
        let is_on_coordinate = coordinate_fields(&self.fields).iter().any(|field| field.key == filter.column);
        if is_on_coordinate {
            self.fields.retain(|indexed| filter.passes(coordinate_value(&indexed.field, &filter.column).as_ref()));
        }
    }

    /// Fails if a selected field cannot be loaded, and says how to load the others.
    fn refuse_unsupported(&self) -> Result<()> {
        let with_cause = self.fields.iter().find_map(|indexed| Some((indexed, indexed.field.unsupported()?)));
        let Some((first, Unsupported(cause))) = with_cause else { return Ok(()) };
        let mut message = format!("the field {} is not supported: {cause}", first.column);

        let unsupported = self.fields.iter().filter(|indexed| indexed.field.unsupported().is_some());
        let names: BTreeSet<&str> = unsupported.map(|indexed| &*indexed.column).collect();
        if self.fields.iter().any(|indexed| !names.contains(&*indexed.column)) {
            let option = serde_json::json!({ "drop_variables": names });
            message += &format!("; to load the rest, add --xarray_open_dataset_kwargs '{option}'");
        }
        Err(Member::name_in_error(&self.members[first.field.archive_member].name, bad_input!("{message}")))
    }

    /// Drops the fields whose grids have no selected point, and tells `summary` why.
    fn drop_grids_without_rows(&mut self, summary: &mut FileSummary) {
        for layout in self.used_layouts() {
            layout.report(summary);
        }
        self.fields.retain(|indexed| self.layouts.of(&indexed.field).rows() > 0);
    }

    fn cut_into_splits(&mut self, selection: &Selection, summary: &mut FileSummary) {
        let mut start = 0;
        let mut grid_keys = foldhash::HashMap::default();
        for fields in self.fields.chunk_by(|a, b| a.row_key == b.row_key) {
            let layout = self.layouts.of(&fields[0].field);
            let max_rows =
                if can_read_in_bands(fields, layout) { selection.geometry.split_rows() } else { layout.rows() };

            let splits_before = self.splits.len();
            for band in layout.bands(max_rows) {
                self.splits.push(Split { fields: start..start + fields.len(), band });
            }
            start += fields.len();

            summary.add_splits(self.splits.len() - splits_before, layout.rows() as u64, fields.len());
            summary.add_selected_time(time_in_micros(&fields[0]));
            summary.add_valid_time(fields[0].field.timing.valid_time * MICROS_PER_SECOND);
            if selection.merge {
                let grid_key = *grid_keys.entry(layout.grid.digest).or_insert_with(|| layout.row_key());
                summary.row_keys.insert(row_key(&fields[0].field, grid_key));
            }
        }
    }

    /// Tells `summary` which columns the batches have.
    fn report_columns(&self, summary: &mut FileSummary) -> Result<()> {
        let variables = self.variables(0..self.fields.len());
        summary.fields_written += variables.len();
        if self.fields.is_empty() {
            return Ok(());
        }
        for field in self.all_coordinate_fields() {
            summary.add_field(field)?;
        }

        let mut seen = foldhash::HashSet::default();
        for IndexedField { field, column, .. } in variables {
            let has_period = field.timing.period.is_some();
            let is_new = seen.insert((column, has_period));
            if !is_new {
                continue;
            }
            summary.add_field(field.product.field(column.clone()))?;
            if has_period {
                summary.add_field(period_field(column))?;
            }
        }
        Ok(())
    }

    /// The columns that say when and where a row is. Those of the grids come right after the times.
    fn all_coordinate_fields(&self) -> Vec<Field> {
        let mut fields = coordinate_fields(&self.fields);
        let time_count = fields.iter().take_while(|field| field.role == Role::Time).count();
        let after_times = fields.split_off(time_count);
        for layout in self.used_layouts() {
            fields.extend(layout.fields());
        }
        fields.extend(after_times);
        fields
    }
}

fn is_at(field: &GribField, wanted: &Level) -> bool {
    let level = &field.product.level;
    let hectopascals = match &*level.kind {
        "isobaricInhPa" => Some(level.value),
        "isobaricInPa" => Some(level.value / 100.0),
        _ => None,
    };
    *wanted == Level::Surface && field.product.is_surface || wanted.takes(&level.kind, level.value, hectopascals)
}

/// A digest of the coordinates and labels of a field's rows.
fn row_key(field: &GribField, grid_key: Digest) -> u64 {
    let GribField { timing, number, spectrum, labels, product, .. } = field;
    let level = product.row_level().map(|level| (&level.kind, level.value, level.bottom));
    let bin = spectrum.map(|bin| (bin.direction, bin.frequency));
    Digest::of_json(&(timing.time, timing.valid_time, number, bin, level, labels, grid_key)).short()
}

fn time_in_micros(indexed: &IndexedField) -> i64 {
    indexed.field.timing.time * MICROS_PER_SECOND
}

/// The value that a field has in a column of coordinates; `None` for NULL.
fn coordinate_value(field: &GribField, column: &str) -> Option<Value> {
    let (_, constant) = coordinates(field).into_iter().find(|(key, _)| **key == *column)?;
    Value::at(&constant.expand(1).ok()?, 0)
}

/// Whether to cut the rows of these fields into bands.
///
/// Fields that can only be decoded whole, and are too many for the cache, would be decoded again for each band.
/// They make one split, unless its batch would be too large.
fn can_read_in_bands(fields: &[IndexedField], layout: &Layout) -> bool {
    let decoded_whole = fields.iter().filter(|indexed| !indexed.field.supported_values().is_seekable()).count();
    let fit_in_cache = decoded_whole <= 1 || 2 * decoded_whole * layout.grid.points() <= CACHED_POINTS;
    let is_too_large_for_one_batch = layout.rows() > CACHED_POINTS / 4;
    fit_in_cache || is_too_large_for_one_batch
}

/// Whether `name` is the field's short name or NCEP's name, its column with some or none of the suffixes, or that of its period.
fn is_called(indexed: &IndexedField, name: &str) -> bool {
    let IndexedField { field, column, .. } = indexed;
    let product = &field.product;
    let starts_column = column.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'));
    let is_column = starts_column && name.len() >= product.name.len();
    let is_period = field.timing.period.is_some() && name.strip_suffix("_period") == Some(column);
    is_column || is_period || name == product.short_name || name == product.ncep_name || name == &*product.name
}

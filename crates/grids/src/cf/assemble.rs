//! Turns datasets into tables.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::axis_kind::LatLon;
use super::cf_table::CfTable;
use super::classify::{Classified, Coordinate, classify};
use super::dataset::Dataset;
use super::layout::{self, TableLayout};
use super::paths::is_within;
use super::table_builder::{DatasetContext, build_table};
use super::variable::Variable;
use super::{computed_positions, grid_mapping, notes, ragged, shared_rows, time_columns, ugrid};
use crate::archive::Member;
use crate::error::bad_input;
use crate::{FileSummary, Result, Selection};

/// The most rows that some variables may span. All of ERA5 on model levels has 10^14.
const MAX_ROWS: usize = 1 << 50;

pub(super) fn tables(datasets: Vec<Dataset>, selection: &Selection, summary: &mut FileSummary) -> Result<Vec<CfTable>> {
    let mut all = Vec::new();
    for mut dataset in datasets {
        let tables = tables_of_dataset(&mut dataset, selection, summary);
        all.extend(tables.map_err(|error| Member::name_in_error(&dataset.name, error))?);
    }
    shared_rows::join(all, &selection.conventions)
}

fn tables_of_dataset(dataset: &mut Dataset, selection: &Selection, summary: &mut FileSummary) -> Result<Vec<CfTable>> {
    refuse_unreadable(dataset, selection)?;
    summary.fields_read += dataset.unreadable.len();

    // These add the coordinates that CF's rules imply, so that later steps find each as a variable.
    ugrid::declare_positions(dataset)?;
    ragged::spread_coordinates(dataset)?;
    grid_mapping::add_positions(dataset)?;
    if selection.conventions.rounds_positions() {
        computed_positions::round(dataset);
    }
    for note in &dataset.notes {
        summary.add_note(note);
    }

    let group = selection.options.group.as_deref().unwrap_or_default();
    if dataset.group(group).is_none() {
        let groups: Vec<_> = dataset.groups.iter().map(|(path, _)| format!("/{path}")).collect();
        summary.left_out = Some(format!("it has no group {group}, only {}", groups.join(", ")));
        return Ok(Vec::new());
    }
    tables_of_group(dataset, group, selection, summary)
}

/// Fails if a variable is to be loaded whose type no column can have.
fn refuse_unreadable(dataset: &Dataset, selection: &Selection) -> Result<()> {
    let wanted: Vec<_> = dataset.unreadable.iter().filter(|path| is_selected(path, selection)).collect();
    let Some(first) = wanted.first() else { return Ok(()) };
    let dropped = serde_json::json!({ "drop_variables": wanted });
    Err(bad_input!(
        "its variable {first} has a compound, opaque or variable-length type, which is not supported; \
         to load the rest, add --xarray_open_dataset_kwargs '{dropped}'"
    ))
}

fn is_selected(path: &str, selection: &Selection) -> bool {
    let is_among = |names: &[String]| names.iter().any(|name| name == path || path.ends_with(&format!("/{name}")));
    is_within(path, selection.options.group.as_deref().unwrap_or_default())
        && !is_among(&selection.options.drop_variables)
        && (selection.variables.is_empty() || is_among(&selection.variables))
}

/// The tables of `group` and of the groups inside it.
fn tables_of_group(
    dataset: &Dataset,
    group: &str,
    selection: &Selection,
    summary: &mut FileSummary,
) -> Result<Vec<CfTable>> {
    let options = &selection.options;
    let Classified { mut data, mut coordinates } = classify(dataset);
    if data.is_empty() && coordinates.iter().all(|it| it.variable.is_axis()) {
        return Err(bad_input!("it has no variables besides its axes"));
    }
    data.retain(|variable| is_within(&variable.group, group));
    coordinates.retain(|it| !options.drop_variables.iter().any(|name| it.variable.is_called(name)));

    let layouts = lay_out(&data, &coordinates, group);
    if layouts.iter().any(has_too_many_rows) {
        return Err(bad_input!("its dimensions span more than the limit of {MAX_ROWS} rows"));
    }
    if layouts.is_empty() {
        summary.left_out = Some("its variables are empty".to_owned());
    }

    let context = DatasetContext {
        member: dataset.name.as_str().into(),
        coordinates: &coordinates,
        variable_names: dataset.variables.iter().map(|variable| &*variable.name).collect(),
        options,
        decoding_notes: &summary.decoding_notes,
    };
    let mut tables = layouts.iter().map(|layout| build_table(layout, &context)).collect::<Result<Vec<_>>>()?;
    note_missing_positions(dataset, &layouts, &mut tables);
    for (table, layout) in tables.iter_mut().zip(&layouts) {
        table.labels = dataset.labels.clone();
        if !selection.conventions.is_legacy {
            time_columns::add(table, layout, dataset)?;
        }
    }
    Ok(tables)
}

/// Arranges the `data` in tables, each with its variables in the order of the file.
fn lay_out(data: &[Arc<Variable>], coordinates: &[Coordinate], group: &str) -> Vec<TableLayout> {
    let mut layouts = layout::arrange(data, coordinates);

    // A coordinate that describes no variable's rows gets rows of its own, so that it is not lost.
    let mut unattached = Vec::new();
    for coordinate in coordinates {
        let variable = &coordinate.variable;
        if !variable.is_axis() && is_within(&variable.group, group) && !layouts.iter().any(|it| it.has(coordinate)) {
            unattached.push(variable.clone());
        }
    }
    if !unattached.is_empty() {
        layouts = layout::arrange(&[data, &unattached].concat(), coordinates);
    }

    let file_order: foldhash::HashMap<_, usize> = data.iter().map(Arc::as_ptr).zip(0..).collect();
    for layout in &mut layouts {
        layout.variables.retain(|variable| file_order.contains_key(&Arc::as_ptr(variable)));
        layout.variables.sort_by_key(|variable| file_order[&Arc::as_ptr(variable)]);
    }
    layouts
}

fn has_too_many_rows(layout: &TableLayout) -> bool {
    let rows = layout.dimensions.iter().try_fold(1, |rows: usize, dimension| rows.checked_mul(dimension.size));
    rows.is_none_or(|rows| rows > MAX_ROWS)
}

/// Explains the tables that have no positions. Small tables beside a grid, such as those of levels, need none.
fn note_missing_positions(dataset: &Dataset, layouts: &[TableLayout], tables: &mut [CfTable]) {
    let largest_grid = tables.iter().filter_map(grid_points).max();
    for (layout, table) in layouts.iter().zip(tables) {
        if table.positions().is_some() {
            continue;
        }
        let other_axes = (0..table.shape.len()).filter(|axis| !table.time_axes().contains(axis));
        let rows_per_time: usize = other_axes.map(|axis| table.shape[axis]).product();
        if largest_grid.is_none_or(|points| points > 1 && 2 * rows_per_time > points) {
            table.position_note = Some(notes::no_positions(dataset, &layout.dimensions));
        }
    }
}

/// The number of points in the grid of a table. A grid that moves is counted at one time.
fn grid_points(table: &CfTable) -> Option<usize> {
    let LatLon { latitude, longitude } = table.positions()?;
    let mut axes: BTreeSet<usize> = latitude.axes.iter().chain(&longitude.axes).copied().collect();
    let moves = axes.len() > 2;
    if moves {
        axes.retain(|axis| !table.time_axes().contains(axis));
    }
    Some(axes.into_iter().map(|axis| table.shape[axis]).product())
}

//! The selected rows of some datasets: one slice for each block of each sheet.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use store::Digest;
use table::{Column, Pattern, Role, Slice, column_name};

use super::blocks::{Block, Blocks, Condition};
use super::dataset::{Dataset, Variable, below};
use super::places::{self, Places};
use super::series;
use super::shape::broadcast;
use super::sheet::{Context, Sheet, SheetColumn};
use super::{describe, fingerprint, frame, located, meaning};
use crate::archive::Member;
use crate::columns::{self, LATITUDE};
use crate::error::{contained, content};
use crate::outline::Rows;
use crate::{Contents, Outline, ReadOptions, Result, Selection};

/// The most rows that some variables may span. All of ERA5 on model levels has 10^14.
const MAX_ROWS: usize = 1 << 50;
/// The coordinates of a larger block are read only when they are encoded, like its variables.
const MOST_READY_ROWS: usize = 1 << 19;

pub(crate) struct CfRows {
    sheets: Vec<(Sheet, Blocks, Option<Arc<Places>>)>,
}

/// Indexes the members of an archive together, so that those with the same coordinates share rows.
pub(crate) fn index(datasets: Vec<Dataset>, selection: &Selection, outline: &mut Outline) -> Result<CfRows> {
    let mut sheets: Vec<Sheet> = Vec::new();
    for mut dataset in datasets {
        let name = dataset.name.clone();
        let blame = |error| Member::blame(&name, error);
        refuse_unreadable(&dataset, selection).and_then(|()| located::add_positions(&mut dataset)).map_err(blame)?;
        dataset.notes.iter().for_each(|note| outline.add_note(note));
        outline.fields_read += dataset.unreadable.len();
        for sheet in sheets_of(&dataset, &selection.options, outline).map_err(blame)? {
            merge(&mut sheets, sheet).map_err(blame)?;
        }
    }
    select_variables(&mut sheets, selection, outline);
    let selects_places = selection.area.is_some() || !selection.sites.is_empty();
    if selects_places && !sheets.is_empty() && sheets.iter().all(|sheet| sheet.coordinate(LATITUDE).is_none()) {
        return Err(content!("it has no latitudes and longitudes, so places cannot be selected"));
    }
    let mut rows = CfRows { sheets: Vec::new() };
    for sheet in sheets {
        let places = Places::of(&sheet, selection)?;
        let Some((blocks, row_count)) = select_rows(&sheet, places.as_deref(), selection, outline)? else { continue };
        outline.fields_written += sheet.variables.len();
        outline.add_slices(blocks.count(), row_count, sheet.variables.len());
        sheet.columns().try_for_each(|column| outline.add_field(column.field.clone()))?;
        if places.is_some() {
            let fields = columns::places(!selection.sites.is_empty(), selection.geometry);
            fields.into_iter().try_for_each(|field| outline.add_field(field))?;
        }
        rows.sheets.push((sheet, blocks, places));
    }
    Ok(rows)
}

fn refuse_unreadable(dataset: &Dataset, selection: &Selection) -> Result<()> {
    let group = selection.options.group.as_deref().unwrap_or_default();
    let is_named =
        |names: &[String], path: &str| names.iter().any(|name| name == path || path.ends_with(&format!("/{name}")));
    let is_wanted = |path: &&String| {
        below(group, path).is_some()
            && !is_named(&selection.options.drop_variables, path)
            && (selection.variables.is_empty() || is_named(&selection.variables, path))
    };
    let wanted: Vec<_> = dataset.unreadable.iter().filter(is_wanted).collect();
    let Some(first) = wanted.first() else { return Ok(()) };
    let dropped = serde_json::json!({ "drop_variables": wanted });
    Err(content!(
        "its variable {first} has a compound, opaque or variable-length type, which is not supported; \
         to load the rest, add --xarray_open_dataset_kwargs '{dropped}'"
    ))
}

fn sheets_of(dataset: &Dataset, options: &ReadOptions, outline: &mut Outline) -> Result<Vec<Sheet>> {
    let group = options.group.as_deref().unwrap_or_default();
    if !dataset.groups.iter().any(|(path, _)| **path == *group) {
        let groups: Vec<_> = dataset.groups.iter().map(|(path, _)| format!("/{path}")).collect();
        outline.left_out = Some(format!("it has no group {group}, only {}", groups.join(", ")));
        return Ok(Vec::new());
    }
    let meaning::Sorted { mut data, mut coordinates } = meaning::sort(dataset);
    let is_loaded = |variable: &Arc<Variable>| below(group, &variable.group).is_some();
    if data.is_empty() && coordinates.iter().all(|it| it.variable.is_axis()) {
        return Err(content!("it has no variables besides its axes"));
    }
    data.retain(is_loaded);
    coordinates.retain(|it| !options.drop_variables.iter().any(|name| answers_to(&it.variable, name)));

    // A coordinate that describes no variable's rows gets rows of its own, so that it is not lost.
    let frames = frame::arrange(&data, &coordinates);
    let is_stray = |it: &&meaning::Coordinate| !it.variable.is_axis() && !frames.iter().any(|frame| frame.has(it));
    let strays: Vec<_> = coordinates.iter().filter(is_stray).map(|it| it.variable.clone()).filter(is_loaded).collect();
    let mut frames =
        if strays.is_empty() { frames } else { frame::arrange(&[&data[..], &strays].concat(), &coordinates) };
    for frame in &mut frames {
        frame.variables.retain(|variable| !strays.iter().any(|stray| Arc::ptr_eq(stray, variable)));
        frame.variables.sort_by_cached_key(|variable| data.iter().position(|it| Arc::ptr_eq(it, variable)));
        if frame
            .dimensions
            .iter()
            .try_fold(1, |rows: usize, it| rows.checked_mul(it.size))
            .is_none_or(|rows| rows > MAX_ROWS)
        {
            return Err(content!("its dimensions span more than the limit of {MAX_ROWS} rows"));
        }
    }
    if frames.is_empty() {
        outline.left_out = Some("its variables are empty".to_owned());
    }
    let names = dataset.variables.iter().map(|variable| &*variable.name).collect();
    let context = Context { member: dataset.name.as_str().into(), coordinates: &coordinates, names: &names, options };
    frames.iter().map(|frame| Sheet::new(frame, &context)).collect()
}

/// Adds the variables of `new` to a sheet with the same coordinates, or else adds it whole.
fn merge(sheets: &mut Vec<Sheet>, new: Sheet) -> Result<()> {
    for sheet in sheets.iter_mut() {
        if sheet.has_rows_of(&new)? {
            for mut column in new.variables {
                if sheet.unused_key(&column.field.key) != column.field.key {
                    let stem = column.member.rsplit_once('.').map_or(&*column.member, |(stem, _)| stem);
                    column.field.key = sheet.unused_key(&format!("{}_{stem}", column.field.key));
                }
                sheet.variables.push(column);
            }
            return Ok(());
        }
    }
    sheets.push(new);
    Ok(())
}

fn answers_to(variable: &Variable, name: &str) -> bool {
    let path = variable.path();
    [&variable.name, &path, &column_name(&path), variable.attributes.text("GRIB_shortName")].contains(&name)
}

fn select_variables(sheets: &mut Vec<Sheet>, selection: &Selection, outline: &mut Outline) {
    let is_called = |column: &SheetColumn, name: &str| {
        column_name(&column.field.key) == name
            || column.series.as_ref().is_some_and(|it| answers_to(&it.variable, name))
    };
    for sheet in sheets.iter() {
        outline.fields_read += sheet.variables.len();
        outline.variables.extend(sheet.variables.iter().map(|column| column_name(&column.field.key)));
        let times = sheet.dates.as_ref().and_then(|column| column.series.as_ref()?.whole().ok());
        let times =
            times.into_iter().flat_map(|times| times.as_primitive::<TimestampMicrosecondType>().iter().flatten());
        times.for_each(|time| outline.add_file_time(time));
    }
    sheets.retain_mut(|sheet| {
        let had_variables = !sheet.variables.is_empty();
        sheet.variables.retain(|column| !selection.options.drop_variables.iter().any(|name| is_called(column, name)));
        !had_variables || !sheet.variables.is_empty()
    });
    let wanted = &selection.variables;
    let find = |name: &str| {
        sheets.iter().flat_map(Sheet::columns).filter(|it| is_called(it, name)).map(|it| it.field.role).max()
    };
    outline.found.extend(wanted.iter().filter(|name| find(name).is_some()).cloned());
    let only_coordinates = wanted.iter().all(|name| find(name).is_some_and(|role| role != Role::Variable));
    if !wanted.is_empty() {
        sheets.retain_mut(|sheet| {
            sheet.variables.retain(|column| wanted.iter().any(|name| is_called(column, name)));
            only_coordinates || !sheet.variables.is_empty()
        });
    }
}

/// The blocks that the dates and the places leave of a sheet, if any, and their number of rows.
fn select_rows(
    sheet: &Sheet,
    places: Option<&Places>,
    selection: &Selection,
    outline: &mut Outline,
) -> Result<Option<(Blocks, u64)>> {
    let mut conditions = Vec::new();
    let times = match sheet.dates.as_ref().and_then(|column| Some((column, column.series.as_ref()?))) {
        Some((column, series)) => Some((column, series.whole()?.as_primitive::<TimestampMicrosecondType>())),
        None => None,
    };
    let span = |times: &mut dyn Iterator<Item = i64>| {
        times.fold(None, |span, it| Some(span.map_or((it, it), |(a, b)| (it.min(a), it.max(b)))))
    };
    let selected =
        times.and_then(|(_, times)| span(&mut times.iter().flatten().filter(|&it| selection.dates.contains(it))));
    if selection.dates.is_limited() {
        let Some((column, times)) = times else {
            outline.left_out.get_or_insert_with(|| "it has no time to compare with the dates".to_owned());
            return Ok(None);
        };
        let Some((first, last)) = span(&mut times.iter().flatten()) else {
            return Err(content!("its times cannot be decoded, so dates cannot be selected"));
        };
        if selected.is_none() {
            outline.leave_out_times(first, last);
            return Ok(None);
        }
        let keep = times.iter().map(|time| time.is_some_and(|time| selection.dates.contains(time)));
        conditions.push(Condition::keeping(&column.axes, keep));
    }
    let Some(placed) = places::conditions(sheet, places, selection, outline)? else { return Ok(None) };
    conditions.extend(placed);
    let blocks = Blocks::new(&sheet.shape, conditions, selection.geometry.slice_rows(), || chunk_shape(sheet));
    let row_count = blocks.rows();
    if row_count == 0 {
        return Ok(None);
    }
    selected.into_iter().flat_map(|(first, last)| [first, last]).for_each(|time| outline.add_selected_time(time));
    Ok(Some((blocks, row_count)))
}

/// The chunks of the largest variable, along the sheet's dimensions.
fn chunk_shape(sheet: &Sheet) -> Vec<usize> {
    let mut shape = vec![1; sheet.shape.len()];
    let stored = sheet.variables.iter().filter_map(|column| Some((&column.axes, &column.series.as_ref()?.variable)));
    if let Some((axes, variable)) = stored.rev().max_by_key(|(_, variable)| variable.size()) {
        for (&axis, length) in axes.iter().zip(variable.data.chunk_shape().unwrap_or_default()) {
            shape[axis] = length;
        }
    }
    shape
}

impl CfRows {
    /// The sheet that has a slice, and the slice's place among its blocks.
    fn sheet_of(&self, mut index: usize) -> (&(Sheet, Blocks, Option<Arc<Places>>), usize) {
        let mut sheets = self.sheets.iter();
        loop {
            let next = sheets.next().expect("the index is below the count");
            match index.checked_sub(next.1.count()) {
                Some(rest) => index = rest,
                None => return (next, index),
            }
        }
    }
}

impl Rows for CfRows {
    fn slice_count(&self) -> usize {
        self.sheets.iter().map(|(_, blocks, _)| blocks.count()).sum()
    }

    fn prefetch(&self, index: usize) -> u64 {
        let ((sheet, blocks, _), index) = self.sheet_of(index);
        let block = blocks.block(index);
        let fetch = |column: &SheetColumn| Some(column.series.as_ref()?.prefetch(&block.along(&column.axes)));
        sheet.columns().filter(|_| block.rows() > 0).filter_map(fetch).fold(0, u64::saturating_add)
    }

    fn describe(&self, contents: &mut Contents) -> Result<()> {
        self.sheets.iter().try_for_each(|(sheet, ..)| describe::describe(sheet, contents))
    }

    fn fingerprint(&self, until: Option<i64>, is_lasting: bool) -> Result<Digest> {
        self.sheets.iter().map(|(sheet, blocks, _)| fingerprint::of(sheet, blocks, until, is_lasting)).sum()
    }

    fn slice(&self, index: usize) -> Result<Slice> {
        let ((sheet, blocks, places), index) = self.sheet_of(index);
        let block = Arc::new(blocks.block(index));
        let mut slice = Slice::new(block.rows());
        places.iter().for_each(|places| places.add_columns(&mut slice, &block));
        for column in sheet.columns().filter(|_| block.rows() > 0) {
            let (key, identity) =
                (column.field.key.clone(), column.chart().map(|it| block.identity(it.identity, &column.axes)));
            let is_small = column.field.role != Role::Variable && block.rows() <= MOST_READY_ROWS;
            let (block, column) = (block.clone(), column.clone());
            let read =
                move || contained(|| read_block(&column, &block)).map_err(|it| Member::blame(&column.member, it));
            match identity {
                Some(identity) => slice.share(key, identity, read),
                None if is_small => slice.push(key, read()?),
                None => slice.defer(key, read),
            }
        }
        Ok(slice)
    }
}

fn read_block(column: &SheetColumn, block: &Block) -> Result<Column> {
    let (own, is_coordinate) = (block.along(&column.axes), column.field.role != Role::Variable);
    let values = match &column.series {
        Some(series) if is_coordinate && column.chart().is_none() => series.read_kept(&own)?,
        Some(series) => series.read(&own)?,
        None => series::indices(&own[0]),
    };
    let values = match broadcast(values, &column.axes, &block.lengths())? {
        // The writer remembers patterns, and the next block or file probably has the same coordinates.
        Column::Plain(values) if is_coordinate => Column::Pattern(Pattern { values, repeat: 1 }),
        other => other,
    };
    Ok(if let Some(selected) = &block.selected { values.take(selected)? } else { values })
}

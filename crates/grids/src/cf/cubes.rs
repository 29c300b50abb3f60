//! The selected rows of a table as a cube. Its slices are the combinations of indices along the dimensions of its times.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, ArrayRef, UInt32Array};
use store::Digest;
use table::{Batch, Column, Role, Value};

use super::blocks::{Block, Blocks};
use super::cf_table::{CfColumn, CfTable};
use super::column_reader::ColumnReader;
use super::conversion::Conversion;
use super::shared_rows::is_height_of_variables;
use super::splits::{TableSplits, read_block};
use super::table_means::averaging_of;
use super::time_units::calendar_of;
use crate::arrays::to_doubles;
use crate::boxes::{Ranges, along_axes, broadcast, flat_indices, full_box, lengths, volume};
use crate::calendars::{Calendar, DAY_MICROS, REFORM_DAY};
use crate::columns::{STEP, TIME, TIME_END, TIME_START, VALID_TIME};
use crate::error::{bad_input, catch_panic};
use crate::periods::{Accumulation, Aggregation, Cube, CubeReader, Cubes, Evidence, Slice, Tile, Treatment};
use crate::{Result, Selection};

/// Unless its chunks are larger, a tile has about this many rows, and one read about this many values.
const USUAL_VALUES: usize = 1 << 17;
/// One read has no more than this many values, unless a single slice has.
const MOST_VALUES: usize = 6 << 20;
/// A coordinate with more values than this is known by its first and its last row.
const MOST_COMPARED_VALUES: usize = 1 << 16;

struct CfCube {
    /// Its table has only those coordinates that stay the same at all times.
    splits: TableSplits,
    variables: Vec<CfColumn>,
    time_axes: Vec<usize>,
    /// The flat index of each slice along those.
    slices: Vec<usize>,
    /// The selected places, at the first index along the dimensions of time.
    places: Blocks,
}

pub(super) fn add(splits: &TableSplits, selection: &Selection, cubes: &mut Cubes) -> Result<()> {
    let table = &splits.table;
    let Some(time) = table.coordinate(TIME).filter(|_| table.times.is_some() && !table.variables.is_empty()) else {
        cubes.timeless.extend(table.variables.iter().map(|column| column.field.key.clone()));
        return Ok(());
    };
    let time_columns = [TIME, STEP, VALID_TIME].into_iter().filter_map(|key| table.coordinate(key));
    let time_axes = Vec::from_iter(time_columns.flat_map(|column| column.axes.clone()).collect::<BTreeSet<_>>());
    let mut reader = CfCube::new(splits, time_axes, cubes)?;

    let calendar = time.variable().and_then(|it| calendar_of(&it.attributes));
    let calendar = calendar.ok_or_else(|| bad_input!("its calendar is not known, so it has no periods"))?;
    let slices = reader.read_times(table, calendar)?;
    let is_gregorian = calendar.is_real() && slices.iter().all(|slice| slice.valid >= REFORM_DAY * DAY_MICROS);
    let calendar = if is_gregorian { Calendar::Proleptic } else { calendar };

    let instants: Arc<[_]> = slices.iter().map(|slice| Slice { window: None, ..*slice }).collect();
    let mut variables = Vec::new();
    for column in &table.variables {
        let method = Method::of(column, table);
        let own_slices = if method.is_instant { &instants } else { &slices };
        let evidence = Evidence {
            field: &column.field,
            averaging: averaging_of(column),
            aggregation: method.aggregation,
            has_windows: own_slices.iter().any(|slice| slice.window.is_some()),
        };
        let mut treatment = Treatment::of(&evidence, &selection.periods)?;
        if method.ends_at_its_time && treatment.window == Accumulation::None {
            treatment.window = Accumulation::Step;
        }
        let field =
            splits.means.as_ref().and_then(|means| means.field_of(column)).unwrap_or_else(|| column.field.clone());
        variables.push(cubes.variable(field, treatment, own_slices.clone(), &selection.periods));
    }

    let series = Digest::of_json(&(reader.identity(selection.merge)?, calendar));
    cubes.add(
        Cube { series, calendar, tiles: reader.tiles(), slices_per_chunk: reader.slices_per_chunk(), variables },
        reader,
    );
    Ok(())
}

/// What was done along time to make the values of a variable (CF section 7.3), or what cfgrib has noted of that.
#[derive(Default)]
struct Method {
    aggregation: Option<Aggregation>,
    /// Whether the bounds of the times do not apply to it.
    is_instant: bool,
    /// Whether it is a statistic of the step that ends at its time, as in GRIB.
    ends_at_its_time: bool,
}

impl Method {
    fn of(column: &CfColumn, table: &CfTable) -> Self {
        let Some(attributes) = column.variable().map(|variable| &variable.attributes) else { return Self::default() };
        let time_name = table.coordinate(TIME).and_then(CfColumn::variable).map_or(TIME, |time| &time.name);
        let methods = attributes.text("cell_methods").to_lowercase().replace(':', ": ");
        let words: Vec<_> = methods.split_whitespace().collect();
        let names_time = |word: &&str| {
            word.strip_suffix(':').is_some_and(|name| name == TIME || name.eq_ignore_ascii_case(time_name))
        };
        let after_time = words.iter().rposition(names_time).map_or(&[][..], |index| &words[index..]);
        let method = after_time.iter().copied().find(|word| !word.ends_with(':'));

        let step_type = attributes.text("GRIB_stepType");
        let aggregation = match method.unwrap_or(step_type) {
            "sum" | "accum" | "accumulation" => Some(Aggregation::Sum),
            "minimum" | "min" => Some(Aggregation::Min),
            "maximum" | "max" => Some(Aggregation::Max),
            "" | "point" | "instant" => None,
            _ => Some(Aggregation::Mean),
        };
        let ends_at_its_time = method.is_none() && ["avg", "min", "max"].contains(&step_type);
        Self { aggregation, is_instant: method == Some("point"), ends_at_its_time }
    }
}

impl CfCube {
    fn new(splits: &TableSplits, time_axes: Vec<usize>, cubes: &mut Cubes) -> Result<Self> {
        let table = &splits.table;
        let varies = |column: &CfColumn| column.axes.iter().any(|axis| time_axes.contains(axis));
        let place_axes: Vec<_> = (0..table.shape.len()).filter(|axis| !time_axes.contains(axis)).collect();
        let mut chunk_shape = table.chunk_shape();
        let chunk_slices: usize = along_axes(&chunk_shape, &time_axes).iter().product();
        time_axes.iter().for_each(|&axis| chunk_shape[axis] = 1);

        // A row of means takes a whole layer of the grid.
        let most_rows =
            if splits.means.is_some() { 1 } else { USUAL_VALUES.min(MOST_VALUES / chunk_slices.max(1)).max(1) };
        let times = splits.blocks.along(&time_axes, usize::MAX, Vec::new());
        let places = splits.blocks.along(&place_axes, most_rows, chunk_shape);
        let moves = table.coordinates.iter().any(|column| column.field.role == Role::Position && varies(column));
        let Some((times, places)) = times.zip(places).filter(|_| !moves) else {
            return Err(bad_input!("its places change with time, so its values cannot be combined along time"));
        };

        let mut slices = Vec::new();
        for block in (0..times.count()).map(|index| times.block(index)) {
            let indices = flat_indices(&block.along(&time_axes), &along_axes(&table.shape, &time_axes));
            match &block.selected {
                Some(selected) => slices.extend(selected.values().iter().map(|&it| indices[it as usize] as usize)),
                None => slices.extend(indices.iter().map(|&index| index as usize)),
            }
        }
        slices.sort_unstable();

        let mut splits = splits.clone();
        let variables = std::mem::take(&mut splits.table.variables);
        // ERA5 names another `expver` for its latest months.
        let is_dropped = |it: &mut CfColumn| it.field.role == Role::Time || varies(it) || &*it.field.key == "expver";
        cubes.dropped.extend(splits.table.coordinates.extract_if(.., is_dropped).map(|column| column.field.key));
        Ok(Self { splits, variables, time_axes, slices, places })
    }

    /// When each slice is. Those without a time are given up.
    fn read_times(&mut self, table: &CfTable, calendar: Calendar) -> Result<Arc<[Slice]>> {
        let shape = along_axes(&table.shape, &self.time_axes);
        let read = |key: &str| -> Result<Option<ArrayRef>> {
            let Some(column) = table.coordinate(key) else { return Ok(None) };
            let Some(variable) = column.reader.as_ref().map(|reader| &reader.variable) else { return Ok(None) };
            let values = match key {
                STEP => column.read_all()?.expect("it has a reader").clone(),
                _ if calendar_of(&variable.attributes)
                    .is_none_or(|own| own != calendar && !(own.is_real() && calendar.is_real())) =>
                {
                    return Ok(None);
                }
                _ => ColumnReader::for_coordinate(variable, Conversion::CalendarMicros)?.read_all()?.clone(),
            };
            let axes: Vec<_> = column.axes.iter().filter_map(|axis| self.time_axes.binary_search(axis).ok()).collect();
            Ok(Some(broadcast(Column::Plain(values), &axes, &shape)?.expand(shape.iter().product())?))
        };
        let [times, valid_times, starts, ends] = [read(TIME)?, read(VALID_TIME)?, read(TIME_START)?, read(TIME_END)?];
        let steps = read(STEP)?.map(|seconds| to_doubles(&seconds));
        let at = |times: &Option<ArrayRef>, index: usize| {
            let times = times.as_ref()?.as_primitive::<TimestampMicrosecondType>();
            times.is_valid(index).then(|| times.value(index))
        };

        let mut slices = Vec::with_capacity(self.slices.len());
        self.slices.retain(|&index| {
            let Some(time) = at(&times, index) else { return false };
            let step = steps.as_ref().map(|steps| steps[index]).filter(|step| step.is_finite());
            let step = step.map(|seconds| (seconds * 1e6).round() as i64);
            let valid = at(&valid_times, index).unwrap_or(time.saturating_add(step.unwrap_or(0)));
            let bounds = at(&starts, index).zip(at(&ends, index)).filter(|(start, end)| start != end);
            let window = bounds.map(|(start, end)| (start.min(end), start.max(end)));
            slices.push(Slice { run: step.map_or(time, |step| valid.saturating_sub(step)), valid, window });
            true
        });
        if slices.is_empty() {
            return Err(bad_input!("its times cannot be decoded, so it has no periods"));
        }
        Ok(slices.into())
    }

    fn place_axes(&self) -> Vec<usize> {
        (0..self.splits.table.shape.len()).filter(|axis| !self.time_axes.contains(axis)).collect()
    }

    /// A digest of all that says where its rows are. If files are `merged`, a variable's own height does not count.
    fn identity(&self, merged: bool) -> Result<Digest> {
        let table = &self.splits.table;
        let place_axes = self.place_axes();
        let mut coordinates = Vec::new();
        for column in table.coordinates.iter().filter(|column| !(merged && is_height_of_variables(column))) {
            let axes: Vec<_> = column.axes.iter().map(|axis| place_axes.binary_search(axis).ok()).collect();
            coordinates.push(Digest::of_json(&(&column.field.key, axes, digest_of_values(column)?)));
        }
        let coordinates: Digest = coordinates.into_iter().sum();
        let places = self.splits.grid.as_ref().map(|grid| grid.places.identity);
        let spans = along_axes(&self.places.spans, &place_axes);
        Ok(Digest::of_json(&(
            along_axes(&table.shape, &place_axes),
            coordinates,
            places,
            spans,
            self.places.rows(),
            &table.labels,
        )))
    }

    /// The rows and the values that each point of a block stands for.
    fn size_of_layer(&self) -> (usize, usize) {
        self.splits.means.as_ref().map_or((1, 1), |means| (means.places.rows(), means.points_read()))
    }

    fn tiles(&self) -> Arc<[Tile]> {
        let (rows, values) = self.size_of_layer();
        let place_axes = self.place_axes();
        let blocks = (0..self.places.count()).map(|index| self.places.block(index)).filter(|block| block.rows() > 0);
        let tile_of = |block: Block| Tile {
            rows: block.rows() * rows,
            values: volume(&block.ranges) * values,
            ranges: block.along(&place_axes),
        };
        blocks.map(tile_of).collect()
    }

    fn slices_per_chunk(&self) -> usize {
        let mut table = CfTable::new(self.splits.table.shape.clone());
        table.variables.clone_from(&self.variables);
        self.time_axes.last().map_or(1, |&axis| table.chunk_shape()[axis].max(1))
    }

    /// The box of a tile, from the slice with the flat index `first` on, for so many along the last dimension of time.
    fn ranges_of(&self, tile: &Tile, mut first: usize, mut count: usize) -> Ranges {
        let shape = &self.splits.table.shape;
        let mut ranges = full_box(shape);
        self.place_axes().into_iter().zip(&tile.ranges).for_each(|(axis, range)| ranges[axis] = range.clone());
        for &axis in self.time_axes.iter().rev() {
            let start = first % shape[axis];
            ranges[axis] = start..start + std::mem::replace(&mut count, 1);
            first /= shape[axis];
        }
        ranges
    }

    /// The slices around `first` and within `wanted` that follow one another along the last dimension of time.
    fn unbroken_around(&self, first: usize, wanted: Range<usize>) -> Range<usize> {
        let length = self.time_axes.last().map_or(1, |&axis| self.splits.table.shape[axis]);
        let is_in_line = |index: &usize| {
            self.slices[*index] + first == self.slices[first] + index
                && self.slices[*index] / length == self.slices[first] / length
        };
        let start = (wanted.start..=first).rev().take_while(is_in_line).last().unwrap_or(first);
        start..(first..wanted.end).take_while(is_in_line).last().unwrap_or(first) + 1
    }

    fn read_slices(&self, column: &CfColumn, first: usize, wanted: Range<usize>, tile: &Tile) -> Result<Vec<Column>> {
        let chunk = self.slices_per_chunk();
        let line = self.unbroken_around(first, wanted);
        let position = self.time_axes.last().map_or(0, |&axis| self.slices[first] % self.splits.table.shape[axis]);
        let chunks = (USUAL_VALUES / (tile.values * chunk).max(1)).max(1);
        let held_per_slice =
            self.splits.means.as_ref().map_or(tile.values, |means| volume(&tile.ranges) * means.largest_tile());
        let count = (chunks * chunk - position % chunk)
            .min((MOST_VALUES / held_per_slice.max(tile.rows)).max(1))
            .min(line.end - first);

        let block = Block {
            ranges: self.ranges_of(tile, self.slices[first], count),
            enclosing: self.ranges_of(tile, self.slices[line.start], line.len()),
            selected: None,
        };
        self.splits.prefetch_column(column, &block);
        let (rows_per_point, _) = self.size_of_layer();
        let values = match &self.splits.means {
            Some(means) => means.read(column, &block)?,
            None => read_block(column, &block)?,
        };

        // The values are put in an order in which time comes first.
        let order = [self.time_axes.clone(), self.place_axes(), vec![block.ranges.len()]].concat();
        let positions: Vec<_> = (0..order.len()).filter_map(|axis| order.iter().position(|&it| it == axis)).collect();
        let all_lengths = [lengths(&block.ranges), vec![rows_per_point]].concat();
        let values = broadcast(values, &positions, &along_axes(&all_lengths, &order))?;

        let rows_of = |&point: &u32| point * rows_per_point as u32..(point + 1) * rows_per_point as u32;
        let selected = self.places.selected_points(&self.ranges_of(tile, 0, 1));
        let selected =
            selected.map(|points| UInt32Array::from(points.values().iter().flat_map(rows_of).collect::<Vec<_>>()));
        let length = volume(&tile.ranges) * rows_per_point;
        let slice_of = |index: usize| {
            let slice = values.slice(index * length, length)?;
            Ok(selected.as_ref().map_or_else(|| Ok(slice.clone()), |rows| slice.take(rows))?)
        };
        (0..count).map(slice_of).collect()
    }
}

impl CubeReader for CfCube {
    fn coordinates(&self, tile: &Tile) -> Result<Batch> {
        let ranges = self.ranges_of(tile, 0, 1);
        self.splits.batch(Block { selected: self.places.selected_points(&ranges), enclosing: ranges.clone(), ranges })
    }

    fn read(&self, variable: usize, first: usize, wanted: Range<usize>, tile: &Tile) -> Result<Vec<Column>> {
        catch_panic(|| self.read_slices(&self.variables[variable], first, wanted, tile))
    }
}

/// Numbers count to single precision, because the files of one series may store them in either.
fn digest_of_values(column: &CfColumn) -> Result<Digest> {
    if let Some(grid) = column.projected_grid() {
        return Ok(grid.identity);
    }
    let Some(reader) = &column.reader else { return Ok(Digest::default()) };
    let whole = full_box(&reader.variable.shape());
    let mut boxes = vec![whole.clone()];
    if volume(&whole) > MOST_COMPARED_VALUES {
        let length = whole[0].end;
        let rows = (MOST_COMPARED_VALUES * length / volume(&whole) / 2).max(1);
        boxes = [0..rows, length - rows..length].map(|rows| [&[rows], &whole[1..]].concat()).into();
    }

    let mut bytes = Vec::new();
    for ranges in boxes {
        let values = reader.read(&ranges, &ranges)?.expand(volume(&ranges))?;
        if values.data_type().is_numeric() {
            bytes.extend(to_doubles(&values).into_iter().flat_map(|value| (value as f32).to_le_bytes()));
        } else {
            let texts: Vec<_> = (0..values.len()).map(|index| Value::at(&values, index)).collect();
            bytes.extend(Digest::of_json(&texts).short().to_le_bytes());
        }
    }
    Ok(Digest::of_bytes(&bytes))
}

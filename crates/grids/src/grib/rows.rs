//! The selected fields of a file as rows: one split for each time, member, level and band of a grid.

use std::ops::Range;
use std::sync::Arc;

use table::{Batch, Cache, Column, ColumnType, Query, Value};

use super::alignment::GridGroups;
use super::coordinates::coordinates;
use super::field::{GribField, IndexedField};
use super::field_reader::{FieldCache, FieldId, FieldReader};
use super::grid::Grid;
use super::layout::{Layout, StoredPoints};
use super::{cubes, filter, vectors};
use crate::archive::Member;
use crate::columns::period_key;
use crate::means::{Averaging, Sums};
use crate::missing::MissingValues;
use crate::periods::Cubes;
use crate::summary::Splits;
use crate::{Contents, DecodingNotes, ReadOptions, Result, Selection};

/// Packing in more than 16 bits leaves a value up to this share away from what was packed.
const WIDE_PACKING_ERROR: f64 = 1e-5;
/// Both components of a vector need the values of both, so a batch keeps those of this many fields.
const CACHED_COMPONENTS: usize = 8;
/// The keys that say best where a file is from. Any other can be a label too.
const LISTED_KEYS: [&str; 6] = ["centre", "subCentre", "generatingProcessIdentifier", "dataType", "expver", "edition"];

pub(crate) struct GribRows {
    pub(super) members: Vec<Arc<Member>>,
    pub(super) layouts: Layouts,
    /// Sorted by their row keys.
    pub(super) fields: Vec<IndexedField>,
    pub(super) splits: Vec<Split>,
    pub(super) cache: Arc<FieldCache>,
    /// The fields give rows but no columns, because only coordinates were asked for.
    pub(super) only_coordinates: bool,
    pub(super) query: Query,
    pub(super) options: ReadOptions,
    pub(super) decoding_notes: DecodingNotes,
}

/// The part of a file that gives one batch.
pub(super) struct Split {
    /// The indices of some fields that share their rows.
    pub fields: Range<usize>,
    /// Some of the selected points of their layout.
    pub band: Range<usize>,
}

/// The layout of each group of grids that have the same points.
pub(super) struct Layouts {
    grids: Arc<GridGroups>,
    by_group: Vec<Arc<Layout>>,
}

impl Layouts {
    pub fn new(grids: Arc<GridGroups>, selection: &Selection) -> Result<Self> {
        let by_group = grids.first_grids.iter().map(|grid| Layout::of(grid, selection)).collect::<Result<_>>()?;
        Ok(Self { grids, by_group })
    }

    pub fn of(&self, field: &GribField) -> &Arc<Layout> {
        self.of_grid(field.supported_grid())
    }

    fn of_grid(&self, grid: &Grid) -> &Arc<Layout> {
        &self.by_group[self.grids.of(grid).group]
    }

    /// Where `grid` stores a band of its layout's rows.
    fn stored_points(&self, grid: &Grid, band: Range<usize>) -> StoredPoints {
        let member = self.grids.of(grid);
        self.by_group[member.group].stored_points(grid, &member.alignment, band)
    }
}

/// A variable of a split, with the stored points that it takes.
struct WantedField<'a> {
    indexed: &'a IndexedField,
    points: Arc<StoredPoints>,
}

impl GribRows {
    /// The layout of each grid that the fields use.
    pub(super) fn used_layouts(&self) -> Vec<&Arc<Layout>> {
        let mut seen = foldhash::HashSet::default();
        let mut layouts = Vec::new();
        for indexed in &self.fields {
            if let Ok(grid) = &indexed.field.grid
                && seen.insert(grid.digest)
            {
                layouts.push(self.layouts.of_grid(grid));
            }
        }
        layouts
    }

    /// Those of some fields that give columns.
    pub(super) fn variables(&self, fields: Range<usize>) -> &[IndexedField] {
        if self.only_coordinates { &[] } else { &self.fields[fields] }
    }

    /// The variables of a split that the query wants. Those on one grid share their stored points.
    fn wanted_fields(&self, split: &Split) -> Vec<WantedField<'_>> {
        let mut points_by_grid = foldhash::HashMap::default();
        let mut wanted = Vec::new();
        for indexed in self.variables(split.fields.clone()) {
            if !self.query.wants(&indexed.column) {
                continue;
            }
            let grid = indexed.field.supported_grid();
            let points = points_by_grid
                .entry(grid.digest)
                .or_insert_with(|| Arc::new(self.layouts.stored_points(grid, split.band.clone())));
            wanted.push(WantedField { indexed, points: points.clone() });
        }
        wanted
    }

    /// Reads the field of `wanted`, or its partner, which has the same points.
    fn reader_of(&self, field: &GribField, wanted: &WantedField, has_other_bands: bool) -> FieldReader {
        let values = field.supported_values();
        let needs_cache = has_other_bands && !values.is_seekable();
        let markers = field.product.undeclared_missing;
        FieldReader {
            id: FieldId { archive_member: field.archive_member, offset: field.byte_range.start },
            name: wanted.indexed.column.clone(),
            member: self.members[field.archive_member].clone(),
            grid: field.supported_grid().clone(),
            values: values.clone(),
            points: wanted.points.clone(),
            cache: needs_cache.then(|| self.cache.clone()),
            missing: MissingValues::choose(markers, WIDE_PACKING_ERROR, &self.options, &self.decoding_notes),
        }
    }

    /// See [`Splits::prefetch`].
    pub(super) fn prefetch_split(&self, split: &Split) -> u64 {
        if self.members.iter().all(|member| member.reader.is_fully_requested()) {
            return 0;
        }
        let mut bytes = 0;
        for WantedField { indexed, points } in self.wanted_fields(split) {
            for field in std::iter::once(&indexed.field).chain(indexed.field.partner.as_deref()) {
                let byte_ranges = field.supported_values().byte_ranges(&points.range);
                bytes += self.members[field.archive_member].reader.prefetch(byte_ranges);
            }
        }
        bytes
    }

    /// Adds the columns of the variables of a split, which are decoded when they are needed.
    pub(super) fn add_variables(&self, batch: &mut Batch, split: &Split) {
        let layout = self.layouts.of(&self.fields[split.fields.start].field);
        let has_other_bands = batch.rows() < layout.rows();
        let components = Arc::new(Cache::new(CACHED_COMPONENTS, |_| 1));
        for wanted in self.wanted_fields(split) {
            let field = &wanted.indexed.field;
            let reader = self.reader_of(field, &wanted, has_other_bands);
            let key = reader.name.clone();
            let (Some(partner), Some(component)) = (&field.partner, field.product.component.clone()) else {
                add_variable(batch, layout, key, field, move || reader.read());
                continue;
            };
            let partner = self.reader_of(partner, &wanted, has_other_bands);
            let components = components.clone();
            let own_layout = layout.clone();
            let band = split.band.clone();
            add_variable(batch, layout, key, field, move || {
                let read = |reader: &FieldReader| components.get_or_make(reader.id, || reader.read());
                vectors::turned(&component, &*read(&reader)?, &*read(&partner)?, &own_layout.north(band.clone())?)
            });
        }
    }
}

impl Splits for GribRows {
    fn split_count(&self) -> usize {
        self.splits.len()
    }

    fn describe(&self, contents: &mut Contents) -> Result<()> {
        for layout in self.used_layouts() {
            contents.grids.insert(layout.extent());
        }
        for IndexedField { field, column, .. } in &self.fields {
            let mut keys = vec![column.clone()];
            if field.timing.period.is_some() {
                keys.push(period_key(column));
            }

            let axes = contents.variables.entry(keys).or_default();
            for (key, constant) in coordinates(field) {
                let value = Value::at(&constant.expand(1)?, 0);
                axes.entry(key).or_default().extend(value);
            }
            for key in LISTED_KEYS {
                if let Some(value) = filter::spellings(key, field, &field.product.keys).into_iter().next() {
                    contents.add_attribute(key, value);
                }
            }
        }
        Ok(())
    }

    fn sample_longitudes(&self, visit: &mut dyn FnMut(f64)) -> Result<()> {
        self.used_layouts().into_iter().for_each(|layout| layout.sample_longitudes(visit));
        Ok(())
    }

    fn prefetch(&self, index: usize) -> u64 {
        self.prefetch_split(&self.splits[index])
    }

    fn add_cubes(self: Arc<Self>, selection: &Selection, cubes: &mut Cubes) -> Result<()> {
        cubes::add(&self, &selection.periods, cubes)
    }

    fn read(&self, index: usize) -> Result<Batch> {
        let split = &self.splits[index];
        let first_field = &self.fields[split.fields.start].field;
        let layout = self.layouts.of(first_field);

        let mut batch = Batch::new(if layout.with_means().is_some() { layout.rows() } else { split.band.len() });
        for (key, constant) in coordinates(first_field) {
            batch.push(key, constant);
        }
        layout.add_columns(&mut batch, split.band.clone());
        for IndexedField { field, column, .. } in self.variables(split.fields.clone()) {
            if let Some(period) = field.timing.period {
                batch.push(period_key(column), Column::double(period as f64));
            }
        }

        self.add_variables(&mut batch, split);
        Ok(batch)
    }
}

/// Adds the column whose selected points `read` gives. If the layout has means, it gets those.
fn add_variable(
    batch: &mut Batch,
    layout: &Layout,
    key: Arc<str>,
    field: &GribField,
    read: impl Fn() -> Result<Column> + Send + Sync + 'static,
) {
    let Some(places) = layout.with_means().cloned() else { return batch.defer(key, read) };
    let averaging = Averaging::of(&field.product.field(key.clone()));
    batch.defer(key, move || {
        let means = places.means.as_ref().expect("the layout has them");
        let mut sums = Sums::new(averaging, means.purpose, places.rows());
        sums.add(places.selected_weights(), &read()?, places.count(), 0)?;
        sums.finish(ColumnType::Float32)
    });
}

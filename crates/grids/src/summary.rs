//! What a file would load as, known from its headers alone, and the [`Splits`] by which a reader gives its rows.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use store::Digest;
use table::{Batch, Field, MAX_COLUMNS, SchemaError};

use crate::contents::Contents;
use crate::error::bad_input;
use crate::geo::Extent;
use crate::periods::{Cube, Cubes};
use crate::{Result, Selection};

/// A note is left out if it is among this many before it. Looking further back would take quadratic time.
const REMEMBERED_NOTES: usize = 16;

/// What a [`Selection`](crate::Selection) takes from a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FileSummary {
    /// The columns, without those of [`columns::provenance`](crate::columns::provenance).
    pub fields: Vec<Field>,
    /// The number of splits.
    pub splits: usize,
    /// The number of rows.
    pub rows: u64,
    /// The number of cells that variables fill, missing values included.
    pub values: u64,
    /// The file's earliest `time` in microseconds since 1970, whatever the selection.
    pub first_time: Option<i64>,
    /// The file's latest `time`, whatever the selection.
    pub last_time: Option<i64>,
    /// The GRIB fields, variables and bands that the file has.
    pub fields_read: usize,
    /// How many of those give values.
    pub fields_written: usize,
    /// The earliest and the latest `time` that are selected.
    pub times: Option<(i64, i64)>,
    /// Whether some of the selected variables have no times at all.
    pub has_rows_without_time: bool,
    /// The earliest and the latest `valid_time` that are selected, if the headers tell them.
    pub valid_times: Option<(i64, i64)>,
    /// The labels that its path and the constants give it, with the time in its path.
    pub file_labels: Vec<String>,
    /// If files are merged, a digest of the coordinates and labels of each set of its rows.
    pub row_keys: BTreeSet<u64>,
    /// If values are combined along time, the times of its variables. The fields are then those of the results.
    pub cubes: Arc<[Cube]>,
    /// The file's variables, selected or not.
    pub variables: BTreeSet<String>,
    /// The names in [`Selection::variables`](crate::Selection::variables) that the file has.
    pub found: BTreeSet<String>,
    /// What the selection left out, to explain a file without rows.
    pub left_out: Option<String>,
    /// What the user should know.
    pub notes: Vec<String>,
    /// What the user should know of the values that have been decoded so far.
    pub decoding_notes: DecodingNotes,
    /// The index of each of the fields, by its key.
    field_indices: foldhash::HashMap<Arc<str>, usize>,
    /// What the selection's places are called, and the names of those that none of the file's grids has so far.
    outside_places: Option<(&'static str, BTreeSet<Arc<str>>)>,
}

/// Notes that are added while a file's values are decoded, from any thread. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct DecodingNotes(Arc<Mutex<BTreeSet<String>>>);

impl DecodingNotes {
    pub(crate) fn add(&self, note: String) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(note);
    }

    /// The notes so far, each once.
    pub fn to_vec(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}

impl FileSummary {
    /// Adds a column, or widens the one that has its key.
    pub(crate) fn add_field(&mut self, field: Field) -> Result<()> {
        if let Some(&index) = self.field_indices.get(&field.key) {
            let known = &mut self.fields[index];
            let Some(widened) = known.kind.widen(field.kind) else {
                return Err(bad_input!("its column {} is both {} and {}", field.key, known.kind, field.kind));
            };
            known.kind = widened;
            return Ok(());
        }

        if self.fields.len() >= MAX_COLUMNS {
            return Err(bad_input!("{}", SchemaError::TooWide));
        }
        self.field_indices.insert(field.key.clone(), self.fields.len());
        self.fields.push(field);
        Ok(())
    }

    pub(crate) fn take_fields(&mut self) -> Vec<Field> {
        self.field_indices.clear();
        std::mem::take(&mut self.fields)
    }

    /// Counts splits that have so many `rows` together, each with a value of so many `variables`.
    pub(crate) fn add_splits(&mut self, splits: usize, rows: u64, variables: usize) {
        self.splits += splits;
        self.rows += rows;
        self.values += rows * variables.max(1) as u64;
    }

    /// Counts a time that the file has, whether it is selected or not.
    pub(crate) fn add_file_time(&mut self, micros: i64) {
        self.first_time = Some(self.first_time.map_or(micros, |first| first.min(micros)));
        self.last_time = self.last_time.max(Some(micros));
    }

    pub(crate) fn add_note(&mut self, note: &str) {
        if !self.notes.iter().rev().take(REMEMBERED_NOTES).any(|known| known == note) {
            self.notes.push(note.to_owned());
        }
    }

    /// Records the sites or the regions that are outside a grid. They may still be inside another.
    pub(crate) fn add_outside_places(&mut self, noun: &'static str, names: &BTreeSet<Arc<str>>) {
        match &mut self.outside_places {
            Some((_, known)) => known.retain(|name| names.contains(name)),
            None => self.outside_places = Some((noun, names.clone())),
        }
    }

    /// Notes the places that no grid of the file has, and frees what only building the summary needed.
    pub(crate) fn finish(&mut self) {
        const MOST_NAMES: usize = 50;
        self.field_indices = Default::default();
        let Some((noun, names)) = self.outside_places.take().filter(|(_, names)| !names.is_empty()) else { return };

        let listed: Vec<_> = names.iter().take(MOST_NAMES).cloned().collect();
        let mut note = format!("these {noun} are outside its grid, and have no rows: {}", listed.join(", "));
        if names.len() > MOST_NAMES {
            note += &format!(", and {} more", names.len() - MOST_NAMES);
        }
        if let Some(reason) = &mut self.left_out {
            *reason += &format!("; {note}");
        }
        self.notes.push(note);
    }

    pub(crate) fn add_selected_time(&mut self, micros: i64) {
        let (first, last) = self.times.unwrap_or((micros, micros));
        self.times = Some((first.min(micros), last.max(micros)));
    }

    pub(crate) fn add_valid_time(&mut self, micros: i64) {
        let (first, last) = self.valid_times.unwrap_or((micros, micros));
        self.valid_times = Some((first.min(micros), last.max(micros)));
    }

    /// Explains that the times of the file, from `first` to `last`, are not among the dates.
    pub(crate) fn leave_out_times(&mut self, first: i64, last: i64) {
        let format_time =
            |micros| jiff::Timestamp::from_microsecond(micros).map_or("?".to_owned(), |it| it.to_string());
        self.left_out =
            Some(format!("its times, {} to {}, are outside the dates", format_time(first), format_time(last)));
    }

    /// Explains that the file has none of the selected levels, steps or members.
    pub(crate) fn leave_out_layers(&mut self, what: &str) {
        self.left_out = Some(format!("it has none of the selected {what}, which `weather-mv inspect` lists"));
    }

    /// Explains that a grid with this extent has no point in the area.
    pub(crate) fn leave_out_grid(&mut self, extent: Extent) {
        let [latitudes, longitudes] = extent.map(|[least, most]| format!("{least} to {most}"));
        self.left_out = Some(format!(
            "its grid, latitude {latitudes} and longitude {longitudes}, has no point in the area or at a site"
        ));
    }
}

/// One of the two digests in a [`Fingerprint`](crate::Fingerprint).
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FingerprintKind {
    Files,
    Lasting,
}

/// The rows that the GRIB reader or the CF reader has selected, in splits.
pub(crate) trait Splits: Send + Sync {
    fn split_count(&self) -> usize;

    /// The batch of the split at an `index` below the count.
    fn read(&self, index: usize) -> Result<Batch>;

    /// Starts to fetch what that split will read, if it is remote. Returns about how many bytes that is.
    fn prefetch(&self, index: usize) -> u64;

    /// Describes the same rows as cubes.
    fn add_cubes(self: Arc<Self>, selection: &Selection, cubes: &mut Cubes) -> Result<()>;

    /// Adds its coordinates and grids.
    fn describe(&self, contents: &mut Contents) -> Result<()>;

    /// Gives `visit` some of its longitudes, among which are probably the least and the greatest.
    fn sample_longitudes(&self, visit: &mut dyn FnMut(f64)) -> Result<()>;

    /// A digest of the selected values up to a time. Only a Zarr store has one.
    fn fingerprint(&self, _until: Option<i64>, _kind: FingerprintKind) -> Result<Digest> {
        Ok(Digest::default())
    }
}

//! What gridded files hold, from their headers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use grids::{Contents, GridExtent, ReadOptions, Selection};
use rainfall::Kind;
use serde::Serialize;
use store::Listing;
use table::{NamedField, Role, Value};

use crate::scan::grids::{GridSource, Headers, OpenFiles, Purpose};
use crate::threads::lock;
use crate::{Cancel, Error, Notice, Observer, Result, paths};

/// A coordinate with more values than this is given by its ends.
const LISTED_VALUES: usize = 200;
const FOOTER_BYTES: u64 = 4000;

/// What [`inspect`] has found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The files that would load.
    pub files: usize,
    /// The rows that they would give.
    pub rows: u64,
    /// Roughly the size of those as Parquet. [`Load::preview`](crate::Load::preview) measures a sample.
    pub bytes: u64,
    /// Each of their grids.
    pub grids: Vec<GridExtent>,
    /// The columns that are not variables.
    pub columns: Vec<NamedField>,
    /// The others.
    pub variables: Vec<Variable>,
    /// The global attributes, GeoTIFF tags and usual GRIB keys that can become labels, each with up to 10 values.
    pub attributes: BTreeMap<String, BTreeSet<String>>,
    /// The files that would be rejected, each with the cause.
    pub rejected: Vec<Notice>,
    /// What else the user should know.
    pub notes: Vec<Notice>,
}

/// A column of values, and where it has them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Variable {
    /// Its name, type, units and description.
    #[serde(flatten)]
    pub column: NamedField,
    /// Its times, levels and members.
    pub coordinates: Vec<Coordinate>,
}

/// The values that one variable has of a coordinate.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Coordinate {
    /// Its column.
    pub name: String,
    /// How many different values there are.
    pub count: usize,
    /// All in order, or only the first and the last of more than 200.
    pub values: Vec<Value>,
}

/// Reads the headers of `inputs`, which are as those of a [`Load`](crate::Load).
pub fn inspect(inputs: &[String], options: &ReadOptions, observer: Observer) -> Result<Inspection> {
    inspect_until(inputs, options, Cancel::default(), observer)
}

/// The same, with a switch that stops it.
pub fn inspect_until(
    inputs: &[String],
    options: &ReadOptions,
    cancel: Cancel,
    observer: Observer,
) -> Result<Inspection> {
    let listing = paths::list_grids(inputs)?;
    check_is_not_rainfall(&listing)?;
    let mut selection = Selection::default();
    selection.options = options.clone();
    let files = OpenFiles::new(Arc::new(selection), Purpose::Inspect, cancel);

    let contents = Mutex::new(Contents::default());
    let position_bytes = AtomicU64::new(0);
    let Headers { scan, summary, .. } = Headers::read(&listing, files, observer, |_, opened| {
        let found = opened.scan.describe()?;
        position_bytes.fetch_add(rough_position_bytes(&found, opened.scan.summary().rows), Relaxed);
        lock(&contents).add(found);
        Ok(())
    })?;

    let contents = lock(&contents);
    let (variables, columns): (Vec<_>, Vec<_>) =
        scan.schema.columns().iter().cloned().partition(|column| column.field.role == Role::Variable);
    let footer_bytes = if scan.sources.is_empty() { 0 } else { FOOTER_BYTES };
    Ok(Inspection {
        files: scan.sources.len(),
        rows: scan.rows(),
        bytes: scan.sources.iter().map(rough_bytes).sum::<u64>() + position_bytes.load(Relaxed) + footer_bytes,
        grids: contents.grids.iter().cloned().collect(),
        variables: with_coordinates(variables, &columns, &contents),
        columns,
        attributes: contents.attributes.clone(),
        rejected: summary.rejected,
        notes: summary.notes,
    })
}

fn check_is_not_rainfall(listing: &Listing) -> Result<()> {
    for kind in [Kind::Stations, Kind::Ensemble] {
        if !listing.files.is_empty() && listing.files.iter().all(|file| kind.has_ending_of(&file.uri)) {
            let name = kind.name();
            return Err(Error::Selection(format!(
                "these files have no headers to inspect; load them with `weather-mv {name}`, and inspect its output"
            )));
        }
    }
    Ok(())
}

/// Gives each of `variables` its values of those `columns` that are coordinates.
fn with_coordinates(variables: Vec<NamedField>, columns: &[NamedField], contents: &Contents) -> Vec<Variable> {
    // A group is a set of variables that share their coordinates in some file.
    let axes_of_groups: Vec<_> = contents.variables.values().collect();
    let mut groups_of = HashMap::<_, Vec<_>>::new();
    for (group, keys) in contents.variables.keys().enumerate() {
        for key in keys {
            groups_of.entry(key).or_default().push(group);
        }
    }
    let coordinate = |column: &NamedField, groups: &[usize]| {
        let axes = groups.iter().filter_map(|&group| axes_of_groups[group].get(&column.field.key));
        Coordinate::of(&column.name, axes.flatten().collect())
    };

    let mut known = HashMap::<Vec<usize>, Vec<Coordinate>>::new();
    let describe = |variable: NamedField| {
        let groups = groups_of.remove(&variable.field.key).unwrap_or_default();
        let coordinates = known
            .entry(groups)
            .or_insert_with_key(|groups| columns.iter().filter_map(|column| coordinate(column, groups)).collect());
        Variable { column: variable, coordinates: coordinates.clone() }
    };
    variables.into_iter().map(describe).collect()
}

impl Coordinate {
    fn of(name: &str, values: BTreeSet<&Value>) -> Option<Self> {
        let count = values.len();
        let step = if count > LISTED_VALUES { count - 1 } else { 1 };
        (count > 0).then(|| Self {
            name: name.to_owned(),
            count,
            values: values.into_iter().step_by(step).cloned().collect(),
        })
    }
}

/// Parquet takes a little more than a file that is compressed, and about 20 bits a value of one that is not.
fn rough_bytes(source: &GridSource) -> u64 {
    let plain = source.values.saturating_mul(5) / 2;
    if source.file.size == 0 { plain } else { plain.min(source.file.size / 4 * 5) }
}

/// Where each point has a latitude and a longitude of its own, those often outweigh the values.
fn rough_position_bytes(contents: &Contents, rows: u64) -> u64 {
    /// Larger grids have too many for a dictionary.
    const REPEATED_POINTS: u64 = 100_000;
    let is_curved = |grid: &&GridExtent| {
        grid.latitudes.is_some() && !["regular", "reduced"].iter().any(|it| grid.kind.starts_with(it))
    };
    let points = contents.grids.iter().filter(is_curved).map(|grid| grid.shape.iter().product::<usize>() as u64).max();
    points.map_or(0, |points| if points > REPEATED_POINTS { 4 * rows } else { 10 * points + rows })
}

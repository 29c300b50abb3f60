//! The tables that an output holds, and the loads that made them.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rainfall::Kind;
use serde::Serialize;
use store::Location;
use table::Schema;

use super::footer;
use super::superseded::{self, VersionedPart};
use crate::log::{Part, migration};
use crate::output::{Dataset, Folder};
use crate::paths::location;
use crate::scan::parquet::open_part;
use crate::{Error, Layout, Notice, Result};

/// The name of a gridded table.
pub(crate) const WEATHER: &str = "weather";

/// A folder or a Parquet file that loads have written, on a disk or in a bucket.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loaded {
    /// Its tables.
    pub tables: Vec<LoadedTable>,
    /// The loads that made them, in order. A single file does not record its load.
    pub loads: Vec<PastLoad>,
}

/// A table of Parquet parts.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LoadedTable {
    /// `weather` for gridded files, and else the name of its folder.
    pub name: &'static str,
    /// The absolute path or the URI of the folder with its parts.
    pub folder: PathBuf,
    /// Its columns.
    pub schema: Schema,
    /// The size of its parts, if it is a gridded table.
    pub size: Option<TableSize>,
    /// The size of the rows that later loads have superseded, if it is a gridded folder.
    pub history: Option<TableSize>,
    /// The layout that it remembers, if it is a gridded folder.
    pub layout: Option<Layout>,
    /// The flags that have combined its values along time, if any have.
    pub periods: Option<String>,
    /// The regions that its rows are the means of.
    #[serde(skip)]
    pub(super) regions: Vec<grids::Regions>,
    /// Whether it has an earlier format, in which its parts hold superseded rows too. The views leave those out.
    pub needs_upgrade: bool,
    #[serde(skip)]
    pub(super) files: TableFiles,
}

/// How much some Parquet parts hold.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct TableSize {
    /// How many parts there are.
    pub parts: usize,
    /// Their rows.
    pub rows: u64,
    /// Their size.
    pub bytes: u64,
}

/// Where the rows of a table are.
#[derive(Clone, Debug, Default)]
pub(super) struct TableFiles {
    pub parts: Vec<Location>,
    pub history: Vec<Location>,
    /// Those of the parts among which some rows may be superseded.
    pub versioned: Vec<VersionedPart>,
    /// Whether globs of the folder and of its history give exactly these files.
    pub is_tidy: bool,
    /// Whether all parts are known to have the same columns and types.
    pub has_one_schema: bool,
}

impl LoadedTable {
    /// The paths or the URIs of its Parquet files.
    pub fn parts(&self) -> Vec<String> {
        self.files.parts.iter().map(Location::to_string).collect()
    }

    fn new(name: &'static str, folder: &Location, schema: Schema, parts: Vec<Location>) -> Self {
        Self {
            name,
            folder: folder.path().to_owned(),
            schema,
            size: None,
            history: None,
            layout: None,
            periods: None,
            regions: Vec::new(),
            needs_upgrade: false,
            files: TableFiles { parts, ..TableFiles::default() },
        }
    }

    fn of_file(file: Location, bytes: u64) -> Result<Self> {
        let reader = open_part(&file)?;
        let rows = (0..reader.row_groups()).map(|group| reader.rows(group) as u64).sum();

        let mut table = Self::new(WEATHER, &file.parent(), footer::schema_of(&reader), vec![file]);
        table.size = Some(TableSize { parts: 1, rows, bytes });
        table.files.has_one_schema = true;
        Ok(table)
    }
}

impl TableSize {
    fn of(parts: &[Part]) -> Self {
        Self {
            parts: parts.len(),
            rows: parts.iter().map(|part| part.rows).sum(),
            bytes: parts.iter().map(|part| part.bytes).sum(),
        }
    }
}

/// One run, or one window of a stream.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PastLoad {
    /// The `data_import_time` of its rows, or when it started.
    pub import_time: Timestamp,
    /// The files that gave rows.
    pub files: usize,
    /// The rows, of the tables of values.
    pub rows: u64,
    /// How many files were rejected.
    pub files_rejected: usize,
    /// Those, each with the cause. Rainfall datasets have them in a table instead.
    pub rejected: Vec<Notice>,
}

impl Loaded {
    /// `None` if nothing has been loaded there.
    pub fn find(path: &Path) -> Result<Option<Self>> {
        let output = location(path)?.absolute()?;
        let is_named_parquet = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("parquet"));
        if is_named_parquet
            && !path.is_dir()
            && let Some(bytes) = output.size()?
        {
            return Ok(Some(Self { tables: vec![LoadedTable::of_file(output, bytes)?], loads: Vec::new() }));
        }
        if output.uri().is_none() && !path.is_dir() {
            return Ok(None);
        }

        let mut loaded = Self { tables: Vec::new(), loads: Vec::new() };
        loaded.add_gridded_table(&output)?;
        loaded.add_rainfall_tables(&output)?;
        Ok(Some(loaded).filter(|loaded| !loaded.loads.is_empty()))
    }

    fn add_gridded_table(&mut self, folder: &Location) -> Result<()> {
        let contents = Folder::read(folder.clone())?;
        let snapshot = &contents.snapshot;
        self.loads.extend(snapshot.loads.iter().map(|(_, load)| PastLoad {
            import_time: load.import_time,
            files: load.files,
            rows: load.rows,
            files_rejected: load.rejected.len(),
            rejected: load.rejected.clone(),
        }));
        if snapshot.schema.columns().is_empty() {
            return Ok(());
        }

        let needs_upgrade = migration::needs_upgrade(snapshot);
        let columns = Part::columns_of(&snapshot.schema);
        self.tables.push(LoadedTable {
            name: WEATHER,
            folder: folder.path().to_owned(),
            schema: snapshot.schema.clone(),
            size: Some(TableSize::of(&snapshot.parts)),
            history: Some(TableSize::of(&snapshot.history)),
            layout: Some(snapshot.layout.clone()),
            periods: snapshot.period_flags().filter(|_| snapshot.has_periods()),
            regions: snapshot.regions().cloned().collect(),
            needs_upgrade,
            files: TableFiles {
                parts: contents.parts,
                history: contents.history,
                versioned: superseded::versioned_parts(snapshot),
                is_tidy: contents.is_tidy,
                has_one_schema: !needs_upgrade && snapshot.parts.iter().all(|part| part.columns == columns),
            },
        });
        Ok(())
    }

    /// Datasets of earlier formats have no log, so this goes by the metadata that all have.
    fn add_rainfall_tables(&mut self, dataset: &Location) -> Result<()> {
        let Some(run) = Dataset::last_run(dataset)? else { return Ok(()) };
        let tables = || [Kind::Stations, Kind::Ensemble].into_iter().flat_map(Kind::tables);
        let names = dataset.names()?;
        for table in tables().filter(|table| names.contains(table.name)) {
            let folder = dataset.join(table.name);
            let mut parts = Vec::from_iter(folder.names()?);
            parts.retain(|name| name.ends_with(".parquet") && !name.starts_with('.'));
            parts.sort();
            let parts = parts.iter().map(|name| folder.join(name)).collect();
            let mut loaded = LoadedTable::new(table.name, &folder, table.schema(), parts);
            loaded.files.is_tidy = true;
            self.tables.push(loaded);
        }

        let count = |key: &str| run[key].as_u64().unwrap_or_default();
        self.loads.push(PastLoad {
            import_time: run["started_at"].as_str().and_then(|time| time.parse().ok()).unwrap_or_default(),
            files: count("files_ingested") as usize,
            rows: tables().filter_map(|table| table.counted_as).filter(|key| key.ends_with("_rows")).map(count).sum(),
            files_rejected: count("errors") as usize,
            rejected: Vec::new(),
        });
        Ok(())
    }

    /// The same for an output that must have tables.
    pub fn open(path: &Path) -> Result<Self> {
        let path_text = path.display();
        let lacking = || {
            Error::Selection(format!(
                "{path_text} is not a folder with tables that weather-mv has loaded, nor a .parquet file"
            ))
        };
        Self::find(path)?.filter(|loaded| !loaded.tables.is_empty()).ok_or_else(lacking)
    }

    pub(super) fn table(&self, name: &str) -> Option<&LoadedTable> {
        self.tables.iter().find(|table| table.name == name)
    }
}

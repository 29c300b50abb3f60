//! The settings of a load. The module `schedule` has the ways to run one.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use grids::{Geometry, Selection};
use jiff::Timestamp;
use rainfall::{Files, Kind};
use serde::{Deserialize, Serialize};
use store::Listing;
use store::git::{self, Checkout};

use crate::job::grids::{GridPlanner, ImportTime, Request};
use crate::job::rainfall::RainfallWork;
use crate::output::{Dataset, Table};
use crate::paths::{self, location};
use crate::scan::grids::Purpose;
use crate::scan::rainfall::RainfallScan;
use crate::{Cancel, Error, Event, Layout, Notice, Observer, Output, Result, threads};

/// Which gridded files to load, and where to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Load {
    /// Files, folders, globs or prefixes: local, or with `gs://`, `s3://`, `az://` or `https://`.
    pub inputs: Vec<String>,
    /// How to ask for those that are remote.
    #[serde(default)]
    pub access: store::Access,
    /// Where the rows go.
    pub output: Output,
    /// What to take from each file.
    pub selection: Selection,
    /// The `data_import_time` of the rows; by default, now.
    pub import_time: Option<Timestamp>,
    /// How the rows are stored.
    #[serde(default)]
    pub layout: Layout,
    /// Replaces the rows of files that the output already holds.
    pub reload: bool,
    /// Replaces an [`Output::File`] or an [`Output::Csv`] that exists.
    pub overwrite: bool,
    /// The number of worker threads; by default, one for each core.
    #[serde(skip)]
    pub threads: Option<NonZeroUsize>,
    /// Stops the load from another thread.
    #[serde(skip)]
    pub cancel: Cancel,
}

impl Load {
    /// A load of everything in `inputs`. Rows that go to BigQuery get their point and their cell as shapes.
    pub fn new(inputs: impl IntoIterator<Item = impl Into<String>>, output: Output) -> Self {
        let mut selection = Selection::default();
        if let Output::BigQuery(_) = output {
            selection.geometry = Geometry::Polygon;
        }
        Self {
            inputs: inputs.into_iter().map(Into::into).collect(),
            access: store::Access::default(),
            output,
            selection,
            import_time: None,
            layout: Layout::default(),
            reload: false,
            overwrite: false,
            threads: None,
            cancel: Cancel::default(),
        }
    }

    /// Checks the settings, and runs `work` on the load's threads.
    pub(crate) fn in_pool<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.output.check(self.overwrite, &self.layout)?;
        self.selection.check()?;
        self.access.apply(&self.inputs);
        threads::in_pool(self.threads, work)
    }

    pub(crate) fn planner<'a>(&self, listing: &'a Listing, purpose: Purpose) -> GridPlanner<'a> {
        let import_time = self.import_time.map_or(ImportTime::Now, ImportTime::Chosen);
        GridPlanner {
            listing,
            request: Request {
                selection: self.selection.clone(),
                import_time,
                reload: self.reload,
                layout: self.layout.clone(),
            },
            purpose,
            is_tolerant: false,
            earlier_job: None,
            cancel: self.cancel.clone(),
        }
    }
}

/// Which rainfall records to load, and where to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RainfallLoad {
    /// What the files hold.
    pub kind: Kind,
    /// A folder, on a disk or in a bucket; for stations, also a git URL.
    pub source: String,
    /// How to ask for it, if it is in a bucket.
    pub access: store::Access,
    /// The folder of the tables, which may be a URI in a bucket.
    pub dataset: PathBuf,
    /// Loads only so many files from the start of the sorted list.
    pub max_files: Option<NonZeroUsize>,
    /// Replaces the tables that the dataset has.
    pub overwrite: bool,
    /// The number of worker threads; by default, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// Stops the load from another thread.
    pub cancel: Cancel,
}

/// A rainfall load whose files have been listed.
pub(crate) struct ListedRainfall {
    pub planner: RainfallWork,
    pub table: Table,
    /// No other run updates a clone while this is held.
    _checkout: Option<Checkout>,
}

impl RainfallLoad {
    /// A load of all files of this kind in `source`.
    pub fn new(kind: Kind, source: impl Into<String>, dataset: impl Into<PathBuf>) -> Self {
        Self {
            kind,
            source: source.into(),
            access: store::Access::default(),
            dataset: dataset.into(),
            max_files: None,
            overwrite: false,
            threads: None,
            cancel: Cancel::default(),
        }
    }

    /// Fetches the source if it is a git URL, and lists its files.
    pub(crate) fn list(&self, observer: Observer) -> Result<ListedRainfall> {
        let started = Timestamp::now();
        self.access.apply(std::slice::from_ref(&self.source));
        let is_url = self.kind == Kind::Stations && git::is_url(&self.source);
        let dataset_root = location(&self.dataset)?;
        let mut folder = store::local_path(&self.source);
        if !is_url {
            self.check_input_is_outside(&folder)?;
        }
        let dataset = Dataset::at(self.kind, dataset_root.clone(), self.overwrite);
        dataset.check_before_listing()?;

        let mut checkout = None;
        let mut notes = Vec::new();
        if is_url {
            let clone = Checkout::of(&self.source, &rainfall::CHECKOUT_PATTERNS, || observer(Event::Waiting))?;
            folder = clone.folder.clone();
            if let Some(error) = &clone.stale {
                let message = format!("the copy of an earlier run was loaded; {error}");
                notes.push(Notice::new(&net::without_secrets(&self.source), message));
            }
            checkout = Some(clone);
        }
        let most_files = self.max_files.map_or(usize::MAX, NonZeroUsize::get);
        let files = Files::list(self.kind, &location(&folder)?, most_files, &paths::is_of_a_dataset)?;
        self.check_input_is_outside(files.list.root.path())?;

        let planner = RainfallWork {
            source_root: if is_url { net::without_secrets(&self.source) } else { files.list.root.to_string() },
            dataset_root: dataset_root.absolute()?.to_string(),
            scan: Arc::new(RainfallScan::new(files, self.cancel.clone())),
            started,
            notes,
        };
        Ok(ListedRainfall { planner, table: Table::new(dataset), _checkout: checkout })
    }

    fn check_input_is_outside(&self, input: &Path) -> Result<()> {
        let resolve = |path: &Path| {
            if path.to_str().is_some_and(store::is_remote) { Ok(path.to_owned()) } else { path.canonicalize() }
        };
        match (resolve(input), resolve(&self.dataset)) {
            (Ok(input), Ok(dataset)) if input.starts_with(&dataset) => {
                Err(Error::Usage(format!("the output {} holds the input; choose another folder", dataset.display())))
            }
            _ => Ok(()),
        }
    }
}

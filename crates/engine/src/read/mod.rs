//! Gives the rows of files without loading them: to Rust and Python as Arrow, and to DuckDB's shell as a temporary file.
//!
//! [`Read::open`] reads the headers once. Each query then says what it has [`Wanted`], which decides what is decoded.
//! That is only ever a way to skip work: whoever runs the query applies its filters to the rows that it gets.

mod batches;
mod duckdb;
mod rainfall;
mod wanted;

use std::fs::File;
use std::io::Seek;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use grids::Selection;
use jiff::Timestamp;
use store::AtPath;
use table::{Expander, Format, Query, Schema, TextLayout, Writer};

pub use self::batches::Batches;
pub use self::rainfall::rainfall_batches;
pub use self::wanted::{Condition, Wanted};
use crate::job::{Cut, Planner};
use crate::scan::grids::{GridScan, Purpose};
use crate::scan::{Scan, SplitRange};
use crate::{Cancel, Error, Event, Load, Notice, Observer, Output, Result, Summary, paths, threads};

/// Which gridded files to read. The fields mean what they do in a [`Load`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[expect(missing_docs, reason = "they are those of a load")]
pub struct Read {
    pub inputs: Vec<String>,
    pub access: store::Access,
    pub selection: Selection,
    pub import_time: Option<Timestamp>,
    pub threads: Option<NonZeroUsize>,
    pub cancel: Cancel,
}

/// Gridded files whose headers have been read. They can be queried any number of times, and clones share them.
#[derive(Clone)]
pub struct GridFiles {
    scan: Arc<GridScan>,
    summary: Arc<Summary>,
    threads: Option<NonZeroUsize>,
}

impl Read {
    /// A reading of everything in `inputs`.
    pub fn new(inputs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { inputs: inputs.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Lists the files and reads their headers. It plans a load into a new table, so the rows are those of that.
    pub fn open(&self, observer: Observer) -> Result<GridFiles> {
        let Self { inputs, access, selection, import_time, threads, cancel } = self.clone();
        let load =
            Load { access, selection, import_time, threads, cancel, ..Load::new(inputs, Output::StandardOutput) };
        load.in_pool(|| {
            let listing = paths::list_grids(&load.inputs)?;
            let planner = load.planner(&listing, Purpose::Inspect);
            let work = planner.plan(&mut load.output.table(false)?, Cut::Whole, observer)?.work;
            let summary = Summary { rows: work.scan.rows(), files_loaded: work.scan.sources.len(), ..work.summary };
            Ok(GridFiles { scan: work.scan, summary: Arc::new(summary), threads })
        })
    }
}

impl GridFiles {
    /// Their columns, the number of their rows, their notes, and the files whose headers are bad.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The schema of the [batches](Self::batches).
    pub fn arrow_schema(&self, wanted: &Wanted, texts: TextLayout) -> Result<SchemaRef> {
        Ok(Expander::new(wanted.in_table(&self.scan.schema)?.0, texts).arrow_schema())
    }

    /// Decodes what is `wanted` on all threads, a little ahead of the caller.
    pub fn batches(&self, wanted: &Wanted, texts: TextLayout) -> Result<Batches> {
        Batches::of(self, wanted, texts)
    }

    pub(crate) fn scan(&self) -> &Arc<GridScan> {
        &self.scan
    }

    /// Writes what is `wanted` as Parquet. Returns the files that have turned out to be bad, which gave no rows.
    pub fn write_parquet(&self, wanted: &Wanted, mut file: &File, observer: Observer) -> Result<Vec<Notice>> {
        let (schema, query) = wanted.in_table(&self.scan.schema)?;
        let mut ranges = self.scan.splits(&query)?;
        let mut rejected = Vec::new();
        loop {
            match threads::in_pool(self.threads, || self.write_ranges(&ranges, &schema, &query, file, observer)) {
                Err(Error::Rejected(notice)) if self.leave_out(&notice, &mut ranges) => {
                    observer(Event::Rejected(&notice));
                    rejected.push(notice);
                    file.set_len(0).and_then(|()| file.rewind()).at(&std::env::temp_dir())?;
                }
                outcome => return outcome.map(|()| rejected),
            }
        }
    }

    fn write_ranges(
        &self,
        ranges: &[SplitRange],
        schema: &Schema,
        query: &Query,
        file: &File,
        observer: Observer,
    ) -> Result<()> {
        let failed = |cause| Error::writing(&std::env::temp_dir(), cause);
        let format = Format::new(schema);
        let mut writer = Writer::new(&format, file).map_err(failed)?;
        observer(Event::Started { files: ranges.len() });
        for chunk in self.scan.clone().read(ranges.to_vec(), query) {
            let chunk = chunk?;
            for batch in chunk.tables.into_iter().flatten() {
                observer(Event::Advanced { files: chunk.files, rows: batch.rows() as u64 });
                writer.push(batch).map_err(failed)?;
            }
        }
        writer.finish().map_err(failed)?;
        ranges.iter().try_for_each(|range| self.scan.check_unchanged(range.source))
    }

    /// Takes the file of a notice out of `ranges`, and says whether it was there.
    fn leave_out(&self, notice: &Notice, ranges: &mut Vec<SplitRange>) -> bool {
        ranges.extract_if(.., |range| self.scan.sources[range.source].file.uri == notice.uri).count() > 0
    }
}

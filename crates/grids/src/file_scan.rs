//! The selected rows of one file, in splits that can be read in any order and on any thread.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use store::{Content, Digest};
use table::{Batch, Column, Query};

use crate::error::{bad_input, catch_panic};
use crate::periods::{CubeReader, SliceId, Tile};
use crate::summary::{FingerprintKind, Splits};
use crate::{Contents, Error, FileSummary, Fingerprint, LongitudeRange, Result};

/// What [`FileIndex::scan`](crate::FileIndex::scan) has selected. No value is decoded until a batch's column is read.
pub struct FileScan {
    contents: Arc<[Content]>,
    summary: FileSummary,
    /// The splits of the GRIB reader, of the CF reader, or of both for an archive. They are numbered through.
    readers: Vec<Arc<dyn Splits>>,
    /// One for each of the summary's cubes.
    cube_readers: Vec<Box<dyn CubeReader>>,
    query: Query,
}

impl FileScan {
    pub(crate) fn new(
        contents: Arc<[Content]>,
        summary: FileSummary,
        readers: Vec<Arc<dyn Splits>>,
        cube_readers: Vec<Box<dyn CubeReader>>,
        query: &Query,
    ) -> Self {
        Self { contents, summary, readers, cube_readers, query: query.clone() }
    }

    /// Its columns, rows and times.
    pub fn summary(&self) -> &FileSummary {
        &self.summary
    }

    /// The times, levels and members of its variables, and its grids, whatever dates, area and sites are selected.
    pub fn describe(&self) -> Result<Contents> {
        run_decoder(&self.contents, || {
            let mut contents = Contents::default();
            for reader in &self.readers {
                reader.describe(&mut contents)?;
            }
            Ok(contents)
        })
    }

    /// The ranges that some of its longitudes need. There are none if all lie from 0 to 180.
    pub fn longitude_ranges(&self) -> Result<BTreeSet<LongitudeRange>> {
        run_decoder(&self.contents, || {
            let mut ranges = BTreeSet::new();
            for reader in &self.readers {
                reader.sample_longitudes(&mut |longitude| ranges.extend(LongitudeRange::needed_for(longitude)))?;
            }
            Ok(ranges)
        })
    }

    /// The batch of the split at `index`, which is below [`FileSummary::splits`]. It may have no rows.
    ///
    /// If one of its columns cannot be read, the cause is this crate's [`Error`].
    pub fn read(&self, index: usize) -> Result<Batch> {
        let mut batch = self.with_split(index, |reader, index| reader.read(index))?;
        batch.retain(|key| self.query.wants(key));

        // Deferred columns are decoded after this returns, and can meet an outage then.
        let contents = self.contents.clone();
        batch.check_reads(move |column| {
            contents.iter().try_for_each(Content::check_no_outage).map_err(Error::from)?;
            column
        });
        Ok(batch)
    }

    /// The columns that say where the rows of a tile of one of its [cubes](FileSummary::cubes) are.
    pub fn read_coordinates(&self, cube: usize, tile: &Tile) -> Result<Batch> {
        run_decoder(&self.contents, || self.cube_readers[cube].coordinates(tile))
    }

    /// A tile of a slice, and of any after it that are stored with it. Later calls ask for the rest of `wanted`.
    pub fn read_slices(&self, first: SliceId, wanted: Range<usize>, tile: &Tile) -> Result<Vec<Column>> {
        run_decoder(&self.contents, || self.cube_readers[first.cube].read(first.variable, first.index, wanted, tile))
    }

    /// Starts to fetch what that split will read, if the file is remote. Returns about how many bytes that is.
    pub fn prefetch(&self, index: usize) -> u64 {
        self.with_split(index, |reader, index| Ok(reader.prefetch(index))).unwrap_or_default()
    }

    /// For a Zarr store, what identifies its selected values up to the time `until`.
    pub fn fingerprint(&self, until: Option<i64>) -> Result<Fingerprint> {
        Ok(Fingerprint {
            lasting: self.digest(until, FingerprintKind::Lasting)?,
            files: self.digest(until, FingerprintKind::Files)?,
        })
    }

    /// Whether those values are the ones that had this fingerprint.
    pub fn still_has(&self, until: Option<i64>, fingerprint: Fingerprint) -> Result<bool> {
        // The digest of the files comes first, because it takes no download.
        if self.digest(until, FingerprintKind::Files)? == fingerprint.files {
            return Ok(true);
        }
        Ok(self.digest(until, FingerprintKind::Lasting)? == fingerprint.lasting)
    }

    fn digest(&self, until: Option<i64>, kind: FingerprintKind) -> Result<Digest> {
        run_decoder(&self.contents, || self.readers.iter().map(|reader| reader.fingerprint(until, kind)).sum())
    }

    /// Calls `work` with the reader that has the split, and with the split's index in that reader.
    fn with_split<T>(&self, mut index: usize, work: impl FnOnce(&dyn Splits, usize) -> Result<T>) -> Result<T> {
        for reader in &self.readers {
            if index < reader.split_count() {
                return run_decoder(&self.contents, || work(&**reader, index));
            }
            index -= reader.split_count();
        }
        Err(bad_input!("it has fewer splits than were asked for"))
    }
}

/// Runs a decoder on `contents`, and turns a panic into an error.
///
/// If a read met an outage, that is the error, whatever the decoder made of it.
pub(crate) fn run_decoder<T>(contents: &[Content], decode: impl FnOnce() -> Result<T>) -> Result<T> {
    let decoded = catch_panic(decode);
    contents.iter().try_for_each(Content::check_no_outage)?;
    decoded
}

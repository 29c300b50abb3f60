//! What a load would do.

use std::ops::RangeInclusive;

use table::{Query, Writer};

use crate::job::grids::GridWork;
use crate::job::{Cut, Planner};
use crate::scan::grids::Purpose;
use crate::scan::{Scan, SplitRange};
use crate::{Error, Load, Observer, Output, Result, Summary, paths};

/// The size is estimated by encoding about this many rows of each of some files.
const SAMPLED_ROWS: u64 = 250_000;
/// The smaller the files are, the more of them are sampled.
const SAMPLED_FILES: RangeInclusive<u64> = 3..=1000;

/// The result of a dry run. Damage that only decoding would show is not known yet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// The files that would be loaded, each with its number of rows.
    pub files: Vec<(String, u64)>,
    /// The summary that the load would give. Its [`bytes`](Summary::bytes) are an estimate.
    pub summary: Summary,
}

impl Load {
    /// Says what [`run`](Self::run) would load, and writes nothing. It takes a BigQuery table to be new.
    pub fn preview(&self, observer: Observer) -> Result<Preview> {
        self.in_pool(|| {
            let listing = paths::list_grids(&self.inputs)?;
            let mut table = self.output.table_for_dry_run()?;
            table.update()?;
            let is_csv = matches!(self.output, Output::Csv(_) | Output::StandardOutput);
            let cut = if is_csv || matches!(self.output, Output::File(_)) { Cut::Whole } else { Cut::BySize };
            let job = self.planner(&listing, Purpose::Inspect).plan(&mut table, cut, observer)?;

            let sources = &job.work.scan.sources;
            let mut summary = job.work.summary.clone();
            job.work.count_as_loaded(0..sources.len(), &mut summary);
            summary.rows = job.work.scan.rows();
            summary.parts = job.tasks.len();
            let estimate =
                if is_csv { estimate_csv_bytes(&job.work) } else { estimate_bytes(&job.work, summary.parts) };
            summary.bytes = match estimate {
                Err(Error::Rejected(_) | Error::Damaged(_) | Error::Write { .. }) => 0,
                estimate => estimate?,
            };
            Ok(Preview {
                files: sources.iter().map(|source| (source.file.uri.clone(), source.rows)).collect(),
                summary,
            })
        })
    }
}

fn estimate_bytes(work: &GridWork, parts: usize) -> Result<u64> {
    let scan = &work.scan;
    let Some(mean_rows) = scan.rows().checked_div(scan.sources.len() as u64) else { return Ok(0) };
    let failed = |cause| Error::writing("a sample".as_ref(), cause);
    let format = work.layout.format().format;
    let empty_part = Writer::new(&format, ByteCount(0)).and_then(Writer::finish).map_err(failed)?.0;

    let files = (SAMPLED_ROWS / mean_rows.max(1)).clamp(*SAMPLED_FILES.start(), *SAMPLED_FILES.end());
    let mut writer = Writer::new(&format, ByteCount(0)).map_err(failed)?;
    let mut sampled_values = 0.0;
    for (index, source) in scan.sources.iter().enumerate().step_by(scan.sources.len().div_ceil(files as usize)) {
        let stride = source.rows.div_ceil(SAMPLED_ROWS).clamp(1, source.splits as u64) as usize;
        let splits = (stride / 2..source.splits).step_by(stride);
        for split in splits {
            let range = SplitRange { source: index, splits: split..split + 1 };
            for chunk in scan.clone().read(vec![range], &Query::default()) {
                for batch in chunk?.tables.into_iter().flatten() {
                    sampled_values += source.values as f64 * batch.rows() as f64 / source.rows.max(1) as f64;
                    writer.push(batch).map_err(failed)?;
                }
            }
        }
        scan.close(index);
    }

    let sampled_bytes = writer.finish().map_err(failed)?.0 - empty_part;
    let values: u64 = scan.sources.iter().map(|source| source.values).sum();
    Ok((sampled_bytes as f64 * values as f64 / sampled_values.max(1.0)) as u64 + empty_part * parts as u64)
}

/// It goes by the first rows of the first file.
fn estimate_csv_bytes(work: &GridWork) -> Result<u64> {
    const ROWS: usize = 10_000;
    let scan = &work.scan;
    let first_split = scan.sources.iter().position(|it| it.rows > 0).map(|source| SplitRange { source, splits: 0..1 });
    let Some(chunk) = scan.clone().read(Vec::from_iter(first_split), &Query::default()).next() else { return Ok(0) };
    let failed = |cause| Error::writing("a sample".as_ref(), cause);
    let mut count = ByteCount(0);
    let mut rows = 0;
    for batch in chunk?.tables.into_iter().flatten() {
        let first_rows = 0..batch.rows().min(ROWS);
        rows += first_rows.len() as u64;
        for piece in batch.split(&[vec![first_rows]]).map_err(failed)? {
            table::write_csv_rows(&piece, &work.layout.schema, &mut count).map_err(failed)?;
        }
    }
    Ok(count.0 * scan.rows() / rows.max(1))
}

struct ByteCount(u64);

impl std::io::Write for ByteCount {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

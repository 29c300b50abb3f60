//! Keeps tables and load jobs within BigQuery's limits, in as few jobs as those allow.

use std::collections::BTreeSet;
use std::ops::Range;

use gcp::bigquery::Table;
use grids::columns::IMPORT_TIME;
use jiff::{SignedDuration, Timestamp};

use crate::log::{Commit, Source, SourceId, TimeUnit};
use crate::output::{Incoming, PartitionLimit};

const TABLE_PARTITIONS: usize = 10_000;
/// BigQuery allows 4,000. The rest is for rows without a time, and for a table that is partitioned by `valid_time`.
const JOB_PARTITIONS: usize = 3_500;
const JOB_URIS: usize = 10_000;
const JOB_BYTES: u64 = 14_000_000_000_000;
/// A job fails after six hours. Its time follows its rows and their shapes, which may take very few bytes.
const JOB_ROWS: u64 = 10_000_000_000;
/// The Storage Write API takes partitions from ten years back to one year ahead. These leave a margin of a month.
const STREAMED_DAYS: Range<i64> = -3620..335;
/// A job that brings its file along ends with the first source that takes it past this.
const UPLOAD_BYTES: u64 = 8 << 30;

/// The unit by which a table is partitioned, if it is partitioned by the times of the data.
pub(super) fn partition_unit(table: &Table) -> Option<TimeUnit> {
    let (column, unit) = table.partitioning()?;
    TimeUnit::named(unit).filter(|_| column != IMPORT_TIME)
}

/// Whether the Storage Write API takes all the times of a commit.
pub(super) fn can_stream(table: &Table, commit: &Commit) -> bool {
    let in_days = |days: i64| (Timestamp::now() + SignedDuration::from_hours(24 * days)).as_microsecond();
    let allowed = in_days(STREAMED_DAYS.start)..in_days(STREAMED_DAYS.end);
    let mut spans = commit.added_sources().flat_map(|source| [source.times.span, source.times.valid_span]).flatten();
    partition_unit(table).is_none() || spans.all(|(first, last)| allowed.contains(&first) && allowed.contains(&last))
}

/// Refuses rows that the table would delete as soon as they were loaded.
pub(super) fn check_lifetime(table: &Table, incoming: &Incoming) -> Result<(), String> {
    let Some(lifetime) = table.partition_lifetime().filter(|_| partition_unit(table).is_some()) else { return Ok(()) };
    let oldest = Timestamp::now().as_microsecond().saturating_sub_unsigned(lifetime.as_micros() as u64);
    match incoming.files.iter().find(|(_, times)| times.is_some_and(|(first, _)| first < oldest)) {
        None => Ok(()),
        Some((uri, _)) => Err(format!(
            "its partitions expire after {} days, and {uri} has older times, which BigQuery would delete at once; \
             remove the expiry with `bq update --time_partitioning_expiration 0`, or set --start_date",
            lifetime.as_secs() / 86_400,
        )),
    }
}

/// Refuses rows that no jobs could load, and returns the limit that each part must keep.
pub(super) fn check_partitions(unit: Option<TimeUnit>, incoming: &Incoming) -> Result<Option<PartitionLimit>, String> {
    let Some(unit) = unit else { return Ok(None) };
    let name = unit.name();
    let mut all = BTreeSet::new();
    for &(uri, times) in &incoming.files {
        let partitions = unit.bigquery_partitions(times);
        if (partitions.end - partitions.start) as usize > JOB_PARTITIONS {
            return Err(format!(
                "{uri} spans more than {JOB_PARTITIONS} {name}s, which is too many partitions for one job; load it in \
                 ranges of --start_date and --end_date, or into a new table with --partition_by month"
            ));
        }
        all.extend(partitions);
    }
    if all.len() > TABLE_PARTITIONS {
        return Err(format!(
            "the data has {} {name}s, and a table can have {TABLE_PARTITIONS} partitions; load it into a new table \
             with --partition_by month",
            all.len()
        ));
    }
    Ok(Some(PartitionLimit { unit, most: JOB_PARTITIONS }))
}

/// Each source that a commit adds, with the indices of the parts that hold its rows. A copy has none.
///
/// `first_id` is the id that the first of them gets.
pub(super) fn parts_of_sources(commit: &Commit, first_id: SourceId) -> Vec<(&Source, Range<usize>)> {
    let mut sources: Vec<_> = commit.added_sources().map(|source| (source, 0..0)).collect();
    for (index, (part, _)) in commit.added_parts().enumerate() {
        for position in part.sources.iter().filter_map(|id| id.checked_sub(first_id)) {
            if let Some((_, parts)) = sources.get_mut(position as usize) {
                *parts = if Range::is_empty(parts) { index..index + 1 } else { parts.start..index + 1 };
            }
        }
    }
    sources
}

/// What decides which job a part goes into.
#[derive(Clone, Default)]
struct PartToLoad {
    bytes: u64,
    rows: u64,
    /// How many parts the longest of the sources that start in it takes, or 0 if none does.
    parts_of_sources: usize,
    /// The partitions of those sources.
    partitions: BTreeSet<i64>,
}

/// The parts of each job. A source is in one job unless it is too large for any.
pub(super) fn cut_into_jobs(
    commit: &Commit,
    first_id: SourceId,
    unit: Option<TimeUnit>,
    is_uploaded: bool,
) -> Vec<Range<usize>> {
    let sizes = commit.added_parts().map(|(part, _)| (part.bytes, part.rows));
    let mut parts: Vec<_> = sizes.map(|(bytes, rows)| PartToLoad { bytes, rows, ..Default::default() }).collect();
    for (source, range) in parts_of_sources(commit, first_id).into_iter().filter(|(_, range)| !range.is_empty()) {
        let first = &mut parts[range.start];
        first.parts_of_sources = first.parts_of_sources.max(range.len());
        first.partitions.extend(unit.map_or(0..0, |unit| unit.bigquery_partitions(source.times.span)));
    }
    cut(&parts, is_uploaded)
}

fn cut(parts: &[PartToLoad], is_uploaded: bool) -> Vec<Range<usize>> {
    let mut jobs = Vec::<Range<usize>>::new();
    let mut job_partitions = BTreeSet::new();
    let mut job_bytes = 0;
    let mut job_rows = 0;
    for (index, part) in parts.iter().enumerate() {
        let starts_a_source = part.parts_of_sources > 0;
        let end = index + part.parts_of_sources.max(1);
        let most_bytes = if is_uploaded && starts_a_source { UPLOAD_BYTES } else { JOB_BYTES };
        let fits = |job: &Range<usize>| {
            let added = &parts[index..end];
            job_partitions.len() + part.partitions.difference(&job_partitions).count() <= JOB_PARTITIONS
                && end - job.start <= JOB_URIS
                && job_bytes + added.iter().map(|part| part.bytes).sum::<u64>() <= most_bytes
                && job_rows + added.iter().map(|part| part.rows).sum::<u64>() <= JOB_ROWS
        };
        if !jobs.last().is_some_and(fits) {
            jobs.push(index..index);
            job_bytes = 0;
            job_rows = 0;
            if starts_a_source {
                job_partitions.clear();
            }
        }
        job_partitions.extend(&part.partitions);
        job_bytes += part.bytes;
        job_rows += part.rows;
        jobs.last_mut().expect("there is a job").end = index + 1;
    }
    jobs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_bounded_by_its_rows_and_keeps_a_source_whole() {
        let part = |parts_of_sources| PartToLoad { rows: JOB_ROWS / 3, parts_of_sources, ..Default::default() };
        assert_eq!(cut(&[1, 1, 1, 1].map(part), false), [0..3, 3..4]);
        assert_eq!(cut(&[1, 1, 2, 0].map(part), false), [0..2, 2..4]);
        assert_eq!(cut(&[4, 0, 0, 0].map(part), false), [0..3, 3..4]);
    }
}

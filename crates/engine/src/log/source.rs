//! What a table records of each version of a file. These types are part of the stored format, like the actions.

use std::ops::Range;

use grids::{FileSummary, Fingerprint, TimeRanges};
use serde::{Deserialize, Serialize};
use store::{Digest, FileMeta};

/// The position of a source among all that a table has recorded.
pub(crate) type SourceId = u32;

/// One load of one version of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    /// The file as it was last seen with this content.
    pub file: FileMeta,
    pub content: Digest,
    /// A digest of its size, its first bytes, its times and its labels, which its copies share. A file without times has none.
    pub sample: Option<u64>,
    pub origin: Origin,
    pub times: SourceTimes,
    /// A Bloom filter of the variables that were taken.
    pub variables: u64,
    /// The times that were left out although they are among the dates of its load.
    pub skipped_times: Option<Box<TimeRanges>>,
    pub growth: Option<Box<ZarrGrowth>>,
    /// In a table that merges files or has periods, the sorted keys by which others find the rows that they share with it.
    pub row_keys: Box<[u64]>,
}

impl Source {
    /// The record of `file`, which has the content of this source, whose id is `id`.
    pub fn copied_to(&self, file: &FileMeta, id: SourceId) -> Self {
        Self {
            file: file.clone(),
            origin: Origin::CopyOf(id),
            skipped_times: None,
            row_keys: Box::default(),
            ..self.clone()
        }
    }

    /// The digest of its bytes, unless only that of its size and etag is known.
    pub fn true_content(&self) -> Option<Digest> {
        Some(self.content).filter(|&content| content != self.file.stand_in())
    }

    /// What stands for the sample of a file that an earlier format has recorded.
    pub fn old_sample(size: u64, times: Option<(i64, i64)>) -> Option<u64> {
        Some(Digest::of_json(&(size, times?)).short())
    }
}

/// Why a source was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    /// It gave rows.
    Loaded,
    /// It gave rows in place of those that the same content had given, whatever the selection of those.
    Reloaded,
    /// It gave no rows, because this other source has the same content.
    CopyOf(SourceId),
}

/// The times that were taken from a file, in microseconds since 1970.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SourceTimes {
    /// The earliest and the latest `time`.
    pub span: Option<(i64, i64)>,
    /// The same of `valid_time`, if the headers tell it.
    pub valid_span: Option<(i64, i64)>,
    pub has_rows_without_time: bool,
}

impl SourceTimes {
    pub fn of(summary: &FileSummary) -> Self {
        Self {
            span: summary.times,
            valid_span: summary.valid_times,
            has_rows_without_time: summary.has_rows_without_time || summary.times.is_none(),
        }
    }

    pub fn ranges(&self) -> TimeRanges {
        let mut ranges = self.span.map(|(first, last)| TimeRanges::between(first, last)).unwrap_or_default();
        if self.has_rows_without_time {
            ranges.add(&TimeRanges::between(TimeRanges::NO_TIME, TimeRanges::NO_TIME));
        }
        ranges
    }
}

/// How far a Zarr store had grown in time when it was loaded.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ZarrGrowth {
    /// Its latest `time` in microseconds since 1970, whatever the selection.
    pub last_time: Option<i64>,
    /// Stands for all that the selection takes up to the latest time. Format 1 has none.
    pub fingerprint: Option<Fingerprint>,
}

/// A set of sources. The files of a part mostly have consecutive ids, so it is stored as ranges.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceIds(Box<[Range<SourceId>]>);

impl SourceIds {
    /// The ids in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = SourceId> {
        self.0.iter().cloned().flatten()
    }

    pub fn contains(&self, id: SourceId) -> bool {
        self.0.get(self.0.partition_point(|range| range.end <= id)).is_some_and(|range| range.contains(&id))
    }
}

impl FromIterator<SourceId> for SourceIds {
    fn from_iter<I: IntoIterator<Item = SourceId>>(ids: I) -> Self {
        let mut ids: Vec<_> = ids.into_iter().collect();
        ids.sort_unstable();
        ids.dedup();
        Self(ids.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1).collect())
    }
}

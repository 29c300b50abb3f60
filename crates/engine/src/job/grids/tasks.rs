//! Cuts a gridded load into tasks, each of which writes one part, or one for each partition.

use std::collections::BTreeSet;

use crate::job::Cut;
use crate::output::{PartLayout, PartitionLimit};
use crate::scan::SplitRange;
use crate::scan::grids::GridSource;

/// A load is cut into about this many tasks, so that many cores have work.
const TASKS: u64 = 32;
/// But each task has between these numbers of values. A value takes about two bytes in a part.
const FEWEST_VALUES: u64 = 8 << 20;
const MOST_VALUES: u64 = 128 << 20;
/// A task that clusters its rows has more, so that each tile has many times.
const FEWEST_CLUSTERED_VALUES: u64 = 32 << 20;
/// However little is selected, a task reads no more than this, so that an interruption loses little work.
const MOST_FILES: usize = 10_000;
const MOST_INPUT_BYTES: u64 = 16 << 30;

/// The ranges of each task.
pub(super) fn cut(sources: &[GridSource], how: Cut, layout: &PartLayout) -> Vec<Vec<SplitRange>> {
    let values: u64 = sources.iter().map(|source| source.values).sum();
    let fewest_values = if layout.layout.is_clustered() { FEWEST_CLUSTERED_VALUES } else { FEWEST_VALUES };
    let tasks = match how {
        Cut::BySize => cut_evenly(sources, |source| source.values, values_per_task(values, fewest_values), false),
        Cut::ForShards(shards) => {
            let shards = shards as u64;
            let count = shards * values.div_ceil(shards * MOST_VALUES).max(1);
            let total: u64 = sources.iter().map(effort_of_file).sum();
            cut_evenly(sources, effort_of_file, total.div_ceil(count).max(1), true)
        }
        Cut::Whole if sources.is_empty() => Vec::new(),
        Cut::Whole => vec![sources.iter().enumerate().map(|(index, source)| whole(index, source)).collect()],
    };
    match layout.partition_limit {
        Some(limit) => tasks.into_iter().flat_map(|ranges| keep_within(limit, ranges, sources)).collect(),
        None => tasks,
    }
}

fn values_per_task(total: u64, fewest: u64) -> u64 {
    // Tasks of the largest size do not depend on the total, so a resumed load that finds new files keeps its old ones.
    if total / TASKS >= MOST_VALUES {
        return MOST_VALUES;
    }
    let count = total.div_ceil((total / TASKS).max(fewest)).max(1);
    total.div_ceil(count).max(1)
}

/// It is counted in values. Opening a file costs as much as some thousands, and its bytes count even if few are selected.
fn effort_of_file(source: &GridSource) -> u64 {
    const OPENING: u64 = 20_000;
    OPENING + source.values + source.file.size / 16
}

pub(super) fn effort(ranges: &[SplitRange], sources: &[GridSource]) -> u64 {
    let of_range = |range: &SplitRange| {
        let source = &sources[range.source];
        u128::from(effort_of_file(source)) * range.splits.len() as u128 / source.splits as u128
    };
    ranges.iter().map(of_range).sum::<u128>() as u64
}

fn whole(index: usize, source: &GridSource) -> SplitRange {
    SplitRange { source: index, splits: 0..source.splits }
}

/// Makes tasks of about the `target` weight. A piece of a large file always has a task to itself.
///
/// With `carries`, what one task has too much counts toward the next, so that the number of tasks comes out right.
fn cut_evenly(
    sources: &[GridSource],
    weigh: fn(&GridSource) -> u64,
    target: u64,
    carries: bool,
) -> Vec<Vec<SplitRange>> {
    let mut tasks = Vec::new();
    let mut gathered = Vec::new();
    let mut weight = 0;
    let mut bytes = 0;
    for (index, source) in sources.iter().enumerate() {
        let pieces = ((weigh(source) + target / 2) / target).min(source.splits as u64) as usize;
        if pieces > 1 {
            let edge = |piece: usize| (source.splits as u128 * piece as u128 / pieces as u128) as usize;
            tasks.extend(
                (0..pieces).map(|piece| vec![SplitRange { source: index, splits: edge(piece)..edge(piece + 1) }]),
            );
            continue;
        }
        gathered.push(whole(index, source));
        weight += weigh(source);
        bytes += source.file.size;
        if weight >= target || bytes >= MOST_INPUT_BYTES || gathered.len() >= MOST_FILES {
            tasks.push(std::mem::take(&mut gathered));
            weight = if carries { weight.saturating_sub(target) % target } else { 0 };
            bytes = 0;
        }
    }
    if !gathered.is_empty() {
        tasks.push(gathered);
    }
    tasks
}

/// Cuts a task whose files lie in too many partitions.
fn keep_within(limit: PartitionLimit, ranges: Vec<SplitRange>, sources: &[GridSource]) -> Vec<Vec<SplitRange>> {
    let mut tasks = vec![Vec::new()];
    let mut touched = BTreeSet::new();
    for range in ranges {
        let partitions = limit.unit.bigquery_partitions(sources[range.source].times);
        touched.extend(partitions.clone());
        if touched.len() > limit.most {
            tasks.push(Vec::new());
            touched = partitions.collect();
        }
        tasks.last_mut().expect("there is a task").push(range);
    }
    tasks
}

#[cfg(test)]
mod tests {
    use store::FileMeta;

    use super::*;

    /// The values of each task, in millions, for files of some splits with a million values each.
    fn sizes(files: &[usize], how: Cut) -> Vec<usize> {
        let source = |&splits: &usize| GridSource {
            file: FileMeta { uri: String::new(), size: 1, etag: String::new(), is_zarr: false },
            splits,
            rows: (splits as u64) << 20,
            values: (splits as u64) << 20,
            times: None,
            first_time: None,
            last_time: None,
            is_packed: false,
            fields_read: 1,
            fields_written: 1,
            skipped_times: Default::default(),
            fingerprint: None,
            merged: Vec::new(),
            changes: Default::default(),
            row_keys: Default::default(),
            periods: None,
            cubes: Default::default(),
            valid_times: None,
            longitude_ranges: Default::default(),
        };
        let tasks = cut(&files.iter().map(source).collect::<Vec<_>>(), how, &PartLayout::of(&Default::default()));
        for (index, &splits) in files.iter().enumerate() {
            let ranges = tasks.iter().flatten().filter(|range| range.source == index);
            assert!(ranges.flat_map(|range| range.splits.clone()).eq(0..splits), "each split is in one task");
        }
        tasks.iter().map(|ranges| ranges.iter().map(|range| range.splits.len()).sum()).collect()
    }

    #[test]
    fn tasks_are_even_for_one_huge_file_as_for_many_small() {
        assert_eq!(sizes(&[], Cut::BySize), [0; 0]);
        assert_eq!(sizes(&[1, 2], Cut::BySize), [3]);
        assert_eq!(sizes(&[1; 20], Cut::BySize), [7, 7, 6]);
        assert_eq!(sizes(&[1, 23, 1], Cut::BySize), [5, 6, 6, 6, 2]);
        assert_eq!(sizes(&[640], Cut::BySize), [20; 32]);
        assert_eq!(sizes(&[12_800], Cut::BySize), [128; 100]);
    }

    #[test]
    fn shards_share_one_file_and_many() {
        assert_eq!(sizes(&[12], Cut::ForShards(4)), [3; 4]);
        assert_eq!(sizes(&[1; 12], Cut::ForShards(4)), [3; 4]);
    }
}

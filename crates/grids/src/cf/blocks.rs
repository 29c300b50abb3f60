//! Cuts the selected rows of a table into blocks: boxes that follow the file's chunks, and that each make one split.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::UInt32Array;
use store::Digest;

use super::condition::Condition;
use crate::boxes::{Ranges, all_boxes, along_axes, lengths, nth_box, volume};
use crate::geo::add_runs;

/// A chunk is read in parts only beyond this many values. netCDF-C's default chunks are smaller.
const LARGEST_WHOLE_CHUNK: usize = 5 << 20;
/// A selection along one dimension is read span by span if it has no more than this many.
const MOST_SPANS: usize = 4;

/// A box of a table.
pub(super) struct Block {
    pub ranges: Ranges,
    /// The unbroken box that it fills together with other blocks.
    pub enclosing: Ranges,
    /// The point of the box for each row, unless each point gives exactly one.
    pub selected: Option<UInt32Array>,
}

impl Block {
    pub fn lengths(&self) -> Vec<usize> {
        lengths(&self.ranges)
    }

    pub fn rows(&self) -> usize {
        self.selected.as_ref().map_or_else(|| volume(&self.ranges), UInt32Array::len)
    }

    /// The box along some of its dimensions.
    pub fn along(&self, axes: &[usize]) -> Ranges {
        along_axes(&self.ranges, axes)
    }

    /// Identifies its rows of a column that runs along `axes`, given what identifies the whole `column`.
    pub fn identity(&self, column: Digest, axes: &[usize]) -> u128 {
        let rows = self.selected.as_ref().map(|rows| Digest::of_bytes(rows.values().inner()));
        Digest::of_json(&(column, axes, self.along(axes), self.lengths(), rows)).into()
    }
}

/// The blocks of a table.
#[derive(Clone)]
pub(super) struct Blocks {
    shape: Vec<usize>,
    /// For each dimension, the unbroken ranges that hold the selected indices.
    pub spans: Vec<Vec<Range<usize>>>,
    /// For each dimension, the parts that the spans are cut into. Each choice of one part for each is a block.
    parts: Vec<Vec<Range<usize>>>,
    /// The conditions that the spans alone do not meet.
    conditions: Vec<Arc<Condition>>,
}

impl Blocks {
    /// Blocks grow up to `most_rows`. `chunk_shape` is called only if there can be several blocks.
    pub fn new(
        shape: &[usize],
        mut conditions: Vec<Condition>,
        most_rows: usize,
        chunk_shape: impl FnOnce() -> Vec<usize>,
    ) -> Self {
        let spans = selected_spans(shape, &conditions);
        let is_empty = spans.iter().any(Vec::is_empty);
        conditions.retain(|condition| !is_empty && !is_met_by_spans(condition, &spans, shape));
        Self::of_spans(shape, spans, conditions.into_iter().map(Arc::new).collect(), most_rows, chunk_shape)
    }

    /// The blocks along only some `axes`, at the index 0 of the others. `None` if a condition ties the two together.
    pub fn along(&self, axes: &[usize], most_rows: usize, mut chunk_shape: Vec<usize>) -> Option<Self> {
        let mut conditions = self.conditions.clone();
        conditions.retain(|condition| condition.axes.iter().any(|axis| axes.contains(axis)));
        if conditions.iter().flat_map(|condition| &condition.axes).any(|axis| !axes.contains(axis)) {
            return None;
        }
        let spans_of = |axis: usize| {
            let has_several = axes.contains(&axis) && self.shape[axis] > 1;
            if has_several { self.spans[axis].clone() } else { one_range(0..1) }
        };
        let spans = (0..self.shape.len()).map(spans_of).collect();
        chunk_shape.iter_mut().zip(&self.shape).for_each(|(length, &whole)| *length = whole.min(*length).max(1));
        Some(Self::of_spans(&self.shape, spans, conditions, most_rows, || chunk_shape))
    }

    fn of_spans(
        shape: &[usize],
        spans: Vec<Vec<Range<usize>>>,
        conditions: Vec<Arc<Condition>>,
        most_rows: usize,
        chunk_shape: impl FnOnce() -> Vec<usize>,
    ) -> Self {
        let longest_spans: Vec<usize> =
            spans.iter().map(|of_axis| of_axis.iter().map(Range::len).max().unwrap_or(0)).collect();
        let parts = if longest_spans.iter().product::<usize>() <= most_rows {
            spans.clone()
        } else {
            BlockSize::choose(chunk_shape(), &longest_spans, most_rows).cut(&spans)
        };
        Self { shape: shape.to_vec(), spans, parts, conditions }
    }

    pub fn count(&self) -> usize {
        self.parts.iter().map(Vec::len).product()
    }

    /// The number of rows in all blocks.
    pub fn rows(&self) -> u64 {
        // Along an axis without conditions every index has the same rows, so one of them is enough to count.
        let mut counted_parts = Vec::new();
        let mut repeats = 1;
        for (axis, parts) in self.parts.iter().enumerate() {
            if self.conditions.iter().any(|condition| condition.axes.contains(&axis)) {
                counted_parts.push(parts.clone());
            } else {
                counted_parts.push(one_range(0..1));
                repeats *= parts.iter().map(|part| part.len() as u64).sum::<u64>();
            }
        }

        let rows_in = |ranges: Ranges| self.selected_points(&ranges).map_or(1, |points| points.len() as u64);
        all_boxes(counted_parts).map(rows_in).sum::<u64>() * repeats
    }

    pub fn block(&self, index: usize) -> Block {
        let ranges = nth_box(&self.parts, index);
        let mut enclosing = Vec::with_capacity(ranges.len());
        for (range, spans) in ranges.iter().zip(&self.spans) {
            enclosing.push(spans.iter().find(|span| range.end <= span.end).unwrap_or(range).clone());
        }
        Block { selected: self.selected_points(&ranges), enclosing, ranges }
    }

    /// The point of a box for each of its rows. `None` if there are no conditions.
    pub fn selected_points(&self, ranges: &[Range<usize>]) -> Option<UInt32Array> {
        let (first, others) = self.conditions.split_first()?;
        let mut row_counts = first.row_counts(ranges, &self.shape);
        for condition in others {
            for (count, factor) in row_counts.iter_mut().zip(condition.row_counts(ranges, &self.shape)) {
                *count *= factor;
            }
        }

        let points = (0..).zip(row_counts).flat_map(|(point, count)| std::iter::repeat_n(point, count as usize));
        Some(points.collect::<Vec<u32>>().into())
    }
}

fn one_range(range: Range<usize>) -> Vec<Range<usize>> {
    vec![range]
}

/// For each dimension, the ranges outside which the conditions keep no row.
fn selected_spans(shape: &[usize], conditions: &[Condition]) -> Vec<Vec<Range<usize>>> {
    // One dimension without spans leaves no blocks, also in a table that has no dimensions.
    if conditions.iter().any(|condition| condition.runs.is_empty()) {
        return vec![Vec::new()];
    }

    let mut masks: Vec<Option<Vec<bool>>> = vec![None; shape.len()];
    for condition in conditions {
        for (nth, &axis) in condition.axes.iter().enumerate() {
            let mask = masks[axis].get_or_insert_with(|| vec![true; shape[axis]]);
            for (is_kept, is_kept_here) in mask.iter_mut().zip(condition.kept_indices(nth, shape)) {
                *is_kept &= is_kept_here;
            }
        }
    }

    let spans_of_axis = |(mask, &length)| match mask {
        Some(mask) => spans_of_mask(mask),
        None => one_range(0..length),
    };
    masks.into_iter().zip(shape).map(spans_of_axis).collect()
}

/// The runs of kept indices, or one range around them if there are many.
fn spans_of_mask(mask: Vec<bool>) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    add_runs(&mut runs, 0, mask.into_iter());
    if runs.len() > MOST_SPANS { one_range(runs[0].start..runs[runs.len() - 1].end) } else { runs }
}

/// Whether every point within the spans gives exactly one row under the condition.
fn is_met_by_spans(condition: &Condition, spans: &[Vec<Range<usize>>], shape: &[usize]) -> bool {
    if let [axis] = condition.axes[..] {
        return spans[axis].iter().all(|span| condition.keeps_all(span));
    }
    let combinations = condition.axes.iter().map(|&axis| shape[axis]).product();
    condition.keeps_all(&(0..combinations))
}

/// How large blocks are. They end at the edges of chunks, so that no chunk is unpacked twice.
struct BlockSize {
    /// The shape of a chunk, or of a part of one that is too large to read whole.
    chunk: Vec<usize>,
    /// The greatest length of a block along each dimension.
    lengths: Vec<usize>,
}

impl BlockSize {
    fn choose(mut chunk: Vec<usize>, longest_spans: &[usize], most_rows: usize) -> Self {
        let rows_in = |lengths: &[usize]| -> usize {
            lengths.iter().zip(longest_spans).map(|(&length, &span)| length.min(span)).product()
        };

        // A chunk that is too large is cut along its first dimensions.
        if rows_in(&chunk) > LARGEST_WHOLE_CHUNK {
            for axis in 0..chunk.len() {
                let part_count = rows_in(&chunk).div_ceil(most_rows);
                chunk[axis] = chunk[axis].min(longest_spans[axis]).div_ceil(part_count);
            }
        }

        // Blocks grow along the last dimensions first.
        let mut lengths = chunk.clone();
        for axis in (0..lengths.len()).rev() {
            let rows_per_index = rows_in(&lengths) / lengths[axis].min(longest_spans[axis]);
            lengths[axis] = (most_rows / rows_per_index).max(chunk[axis]);
        }
        Self { chunk, lengths }
    }

    /// Cuts the spans of each dimension into parts.
    fn cut(&self, spans: &[Vec<Range<usize>>]) -> Vec<Vec<Range<usize>>> {
        let parts_along = |axis: usize| spans[axis].iter().flat_map(|span| self.cut_span(axis, span)).collect();
        (0..spans.len()).map(parts_along).collect()
    }

    /// Cuts a span into parts with about the same number of chunks.
    fn cut_span(&self, axis: usize, span: &Range<usize>) -> Vec<Range<usize>> {
        let chunk_length = self.chunk[axis];
        let block_length = self.lengths[axis];
        if span.len() <= block_length && block_length > chunk_length {
            return one_range(span.clone());
        }

        let first_chunk = span.start / chunk_length;
        let chunk_count = span.end.div_ceil(chunk_length) - first_chunk;
        let part_count = chunk_count.div_ceil(block_length / chunk_length);
        let start_of = |part: usize| {
            let chunk = first_chunk + chunk_count * part / part_count;
            (chunk * chunk_length).clamp(span.start, span.end)
        };
        (0..part_count).map(|part| start_of(part)..start_of(part + 1)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::boxes::flat_indices;

    fn block_shape(shape: &[usize], chunk: &[usize]) -> Vec<usize> {
        let blocks = Blocks::new(shape, Vec::new(), 1 << 21, || chunk.to_vec());
        assert_eq!(blocks.rows(), shape.iter().product::<usize>() as u64);
        blocks.block(0).lengths()
    }

    #[test]
    fn blocks_follow_the_chunks() {
        assert_eq!(block_shape(&[6, 721, 1440], &[1, 1, 1]), [2, 721, 1440]);
        assert_eq!(block_shape(&[6, 721, 1440], &[3, 361, 720]), [3, 361, 1440]);
        assert_eq!(block_shape(&[8760, 100, 100], &[8760, 10, 10]), [8760, 10, 20]);
        assert_eq!(block_shape(&[744, 721, 1440], &[124, 121, 240]), [124, 121, 240]);
        assert_eq!(block_shape(&[24, 721, 1440], &[24, 721, 1440]), [2, 721, 1440]);
        assert_eq!(block_shape(&[1, 18000, 36000], &[1, 1, 1]), [1, 57, 36000]);
    }

    #[test]
    fn conditions_select_exactly_their_rows() {
        let scattered = Condition::of_mask(&[0], (0..20).map(|time| time % 3 == 0));
        let diagonal = Condition::of_mask(&[2, 1], (0..12).map(|index| index / 3 == index % 3));
        let shape = [20, 3, 4];
        let blocks = Blocks::new(&shape, vec![scattered, diagonal], 1 << 21, Vec::new);
        assert_eq!(blocks.count(), 1);
        assert_eq!(blocks.rows(), 21);

        let Block { ranges, selected, .. } = blocks.block(0);
        let all = flat_indices(&ranges, &shape);
        let selected: Vec<_> = selected.unwrap().values().iter().map(|&point| all[point as usize]).collect();
        let expected: Vec<_> = (0..240).filter(|index| index / 12 % 3 == 0 && index / 4 % 3 == index % 4).collect();
        assert_eq!(selected, expected);
    }
}

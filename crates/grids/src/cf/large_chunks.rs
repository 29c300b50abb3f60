//! Unpacks a chunk only once if it is too large for one block. Its values wait in a temporary file.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_select::{concat::concat, take::take};
use store::Blob;

use super::blocks::LARGEST_WHOLE_CHUNK;
use super::dataset::{Variable, numbers, read_box, width};
use super::shape::{lengths, places, strides, tiles, volume};
use crate::Result;

/// To unpack a chunk takes two or three times its size. Above this one, threads take turns.
const LARGEST_BYTES_FOR_ALL_THREADS: usize = 48 << 20;

type Ranges = Vec<Range<usize>>;
/// `None` inside if the values could not be kept, and must be unpacked for each block.
type Kept = Arc<OnceLock<Option<Blob>>>;

/// Those of one variable that blocks have begun to read.
#[derive(Default)]
pub(super) struct LargeChunks {
    /// By the selected part of each, with the number of its values that are still to be read.
    begun: Mutex<HashMap<Ranges, (Kept, usize)>>,
}

impl LargeChunks {
    /// The stored values in the box `ranges`, which is one of the blocks that fill the box `around` it.
    pub fn read(&self, variable: &Variable, ranges: &[Range<usize>], around: &[Range<usize>]) -> Result<ArrayRef> {
        let applies = volume(ranges) > 0 && width(variable.kind) > 0 && variable.data.unpacks_whole_chunks();
        let is_large = |shape: &Vec<usize>| shape.len() == ranges.len() && size(shape) > LARGEST_WHOLE_CHUNK;
        let Some(shape) = variable.data.chunk_shape().filter(|shape| applies && is_large(shape)) else {
            return variable.data.read(ranges);
        };
        let read = |tile: Ranges| Ok((within(&tile, ranges), self.read_tile(variable, &tile, around, &shape)?));
        joined(&tiles(ranges, &shape).map(read).collect::<Result<Vec<_>>>()?, &lengths(ranges))
    }

    /// The same for a box that lies in one chunk of that `shape`.
    fn read_tile(
        &self,
        variable: &Variable,
        tile: &Ranges,
        around: &[Range<usize>],
        shape: &[usize],
    ) -> Result<ArrayRef> {
        let (selected, width) = (selected_part(tile, around, shape), width(variable.kind));
        let await_turn = || (size(shape) > LARGEST_BYTES_FOR_ALL_THREADS / width).then(turn);
        // An error is left for the tile's own read to find.
        let keep = || {
            let _turn = await_turn();
            let values = variable.data.read(&selected).ok()?;
            let is_plain = values.len() == volume(&selected) && values.null_count() == 0;
            is_plain.then(|| store::keep_if_room(&values.to_data().buffers()[0]))?
        };
        if selected != *tile
            && volume(&selected) > LARGEST_WHOLE_CHUNK
            && let Some(blob) = self.count_read(&selected, volume(tile)).get_or_init(keep)
        {
            let bytes = read_box(blob, 0, &within(tile, &selected), &strides(&lengths(&selected), width), width)?;
            return numbers(variable.kind, bytes.into());
        }
        let _turn = await_turn();
        variable.data.read(tile)
    }

    /// Notes that `count` values of a chunk are being read, and lets it go if those are its last.
    fn count_read(&self, selected: &Ranges, count: usize) -> Kept {
        let mut begun = lock(&self.begun);
        let (kept, unread) = begun.remove(selected).unwrap_or_else(|| (Kept::default(), volume(selected)));
        if unread > count {
            begun.insert(selected.clone(), (kept.clone(), unread - count));
        }
        kept
    }
}

/// What the chunk that holds a `tile` has of the box `around` it.
fn selected_part(tile: &Ranges, around: &[Range<usize>], shape: &[usize]) -> Ranges {
    let along = |((tile, around), length): ((&Range<usize>, &Range<usize>), &usize)| {
        let start = tile.start / length * length;
        start.max(around.start)..start.saturating_add(*length).min(around.end)
    };
    tile.iter().zip(around).zip(shape).map(along).collect()
}

/// Two threads share a turn. As one waits for the other, a format's reader must not use Rayon on a single chunk.
fn turn() -> MutexGuard<'static, ()> {
    static TURNS: LazyLock<Vec<Mutex<()>>> = LazyLock::new(|| {
        std::iter::repeat_with(Mutex::default).take(rayon::current_num_threads().div_ceil(2)).collect()
    });
    lock(&TURNS[rayon::current_thread_index().unwrap_or(0) / 2 % TURNS.len()])
}

fn size(shape: &[usize]) -> usize {
    shape.iter().fold(1, |size, &length| size.saturating_mul(length))
}

/// The box `inner`, counted from the corner of `outer`.
fn within(inner: &[Range<usize>], outer: &[Range<usize>]) -> Ranges {
    inner.iter().zip(outer).map(|(inner, outer)| inner.start - outer.start..inner.end - outer.start).collect()
}

/// The values of a box with that `shape`, from those of its tiles.
fn joined(tiles: &[(Ranges, ArrayRef)], shape: &[usize]) -> Result<ArrayRef> {
    if let [(_, only)] = tiles {
        return Ok(only.clone());
    }
    let (axes, mut order) = (Vec::from_iter(0..shape.len()), vec![0; shape.iter().product()]);
    for (index, place) in (0..).zip(tiles.iter().flat_map(|(tile, _)| places(tile, &axes, shape))) {
        order[place as usize] = index;
    }
    let values = concat(&Vec::from_iter(tiles.iter().map(|(_, values)| values as &dyn Array)))?;
    Ok(take(&values, &UInt32Array::from(order), None)?)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use arrow_array::UInt64Array;
    use table::ColumnType;

    use super::super::blocks::{Blocks, Condition};
    use super::super::dataset::Data;
    use super::*;

    const SHAPE: [usize; 3] = [23, 1000, 701];
    const CHUNK: [usize; 3] = [11, 1000, 600];

    /// Each value is its own place. It counts the chunks that it has to unpack.
    struct Counting(Arc<AtomicUsize>);

    fn expected(ranges: &[Range<usize>]) -> ArrayRef {
        Arc::new(UInt64Array::from(places(ranges, &[0, 1, 2], &SHAPE)))
    }

    impl Data for Counting {
        fn read(&self, ranges: &[Range<usize>]) -> Result<ArrayRef> {
            let is_large = |tile: &Ranges| tile[0].start < 22 && tile[2].start < 600;
            self.0.fetch_add(tiles(ranges, &CHUNK).filter(is_large).count(), Relaxed);
            Ok(expected(ranges))
        }

        fn chunk_shape(&self) -> Option<Vec<usize>> {
            Some(CHUNK.to_vec())
        }
    }

    #[test]
    fn each_large_chunk_is_unpacked_once_and_then_let_go() {
        let unpacked = Arc::new(AtomicUsize::new(0));
        let variable = Variable {
            name: "v".to_owned(),
            group: "".into(),
            dimensions: Vec::new(),
            kind: ColumnType::UInt64,
            attributes: Default::default(),
            data: Box::new(Counting(unpacked.clone())),
        };
        let selection = Condition::keeping(&[1], (0..1000).map(|row| row >= 7));
        let (blocks, chunks) =
            (Blocks::new(&SHAPE, vec![selection], 1 << 21, || CHUNK.to_vec()), LargeChunks::default());
        for block in (0..blocks.count()).map(|index| blocks.block(index)) {
            assert!(chunks.read(&variable, &block.ranges, &block.around).unwrap() == expected(&block.ranges));
        }
        assert_eq!((unpacked.load(Relaxed), lock(&chunks.begun).len()), (2, 0));
    }
}

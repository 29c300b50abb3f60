//! Cuts a load into units, by the size of the data and not by the number of workers.

use super::{Piece, PlannedSource, Unit};

/// A load is cut into about this many units, so that many cores have work,
const UNITS: u64 = 32;
/// as long as each has between these numbers of values. A value takes about two bytes in a part.
const FEWEST_VALUES: u64 = 8 << 20;
const MOST_VALUES: u64 = 128 << 20;
/// However little is selected, a unit reads no more than this, so that an interruption loses little work.
const MOST_FILES: usize = 10_000;
const MOST_INPUT_BYTES: u64 = 16 << 30;

pub(super) fn cut(sources: &[PlannedSource]) -> Vec<Unit> {
    let total: u64 = sources.iter().map(|source| source.values).sum();
    // Units of the largest size do not depend on the total, so a resumed load that finds new files keeps its old ones.
    let target = match total / UNITS {
        MOST_VALUES.. => MOST_VALUES,
        share => total.div_ceil(total.div_ceil(share.max(FEWEST_VALUES)).max(1)).max(1),
    };
    let (mut units, mut batch, mut values, mut bytes) = (Vec::new(), Unit::default(), 0, 0);
    for (index, source) in sources.iter().enumerate() {
        let pieces = ((source.values + target / 2) / target).min(source.slices as u64) as usize;
        if pieces > 1 {
            let edge = |piece: usize| (source.slices as u128 * piece as u128 / pieces as u128) as usize;
            units.extend(
                (0..pieces).map(|it| Unit { pieces: vec![Piece { source: index, slices: edge(it)..edge(it + 1) }] }),
            );
            continue;
        }
        batch.pieces.push(Piece { source: index, slices: 0..source.slices });
        (values, bytes) = (values + source.values, bytes + source.object.size);
        if values >= target || bytes >= MOST_INPUT_BYTES || batch.pieces.len() >= MOST_FILES {
            units.push(std::mem::take(&mut batch));
            (values, bytes) = (0, 0);
        }
    }
    units.extend((!batch.pieces.is_empty()).then_some(batch));
    units
}

/// All the files in one unit.
pub(crate) fn one_unit(sources: &[PlannedSource]) -> Unit {
    Unit { pieces: sources.iter().enumerate().map(|(source, it)| Piece { source, slices: 0..it.slices }).collect() }
}

#[cfg(test)]
mod tests {
    use store::{Digest, Object};

    use super::*;
    use crate::plan::Extract;

    /// The values of each unit, in millions, for files of some slices with a million values each.
    fn sizes(files: &[usize]) -> Vec<usize> {
        let source = |&slices: &usize| PlannedSource {
            object: Object { uri: String::new(), size: 1, stamp: String::new(), is_tree: false },
            slices,
            rows: (slices as u64) << 20,
            values: (slices as u64) << 20,
            first_time: None,
            extract: Extract { digest: Digest::default(), times: None },
            is_new_version: false,
            is_packed: false,
            growth: Default::default(),
            fields: (1, 1),
        };
        let units = cut(&files.iter().map(source).collect::<Vec<_>>());
        for (index, &slices) in files.iter().enumerate() {
            let pieces = units.iter().flat_map(|unit| &unit.pieces).filter(|piece| piece.source == index);
            assert!(pieces.flat_map(|piece| piece.slices.clone()).eq(0..slices), "each slice is in one unit");
        }
        units.iter().map(|unit| unit.pieces.iter().map(|piece| piece.slices.len()).sum()).collect()
    }

    #[test]
    fn units_are_even_for_one_huge_file_as_for_many_small() {
        assert_eq!(sizes(&[]), [0; 0]);
        assert_eq!(sizes(&[1, 2]), [3]);
        assert_eq!(sizes(&[1; 20]), [7, 7, 6]);
        assert_eq!(sizes(&[1, 23, 1]), [5, 6, 6, 6, 2]);
        assert_eq!(sizes(&[640]), [20; 32]);
        assert_eq!(sizes(&[12_800]), [128; 100]);
    }
}

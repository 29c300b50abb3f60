//! Where in an HDF5 file the values of a box are, which the library does not tell.

use std::ops::Range;

use hdf5_reader::btree_v1::{BTreeV1Key, collect_btree_v1_leaves_storage};
use hdf5_reader::chunk_index::{ChunkEntry, collect_v2_chunk_entries_storage, single_chunk_entry};
use hdf5_reader::extensible_array::collect_extensible_array_chunk_entries_storage;
use hdf5_reader::fixed_array::collect_fixed_array_chunk_entries_storage;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::{ChunkIndexing, DataLayout};
use hdf5_reader::{Dataset, Hdf5File};

use crate::cf;

/// `None` if that cannot be told, in which case the read will find out.
pub(super) fn of(file: &Hdf5File, dataset: &Dataset, ranges: &[Range<usize>]) -> Option<Vec<Range<u64>>> {
    let extents: Vec<_> = match layout(file, dataset)? {
        DataLayout::Contiguous { address, .. } => {
            let shape: Vec<_> = dataset.shape().iter().map(|&length| length as usize).collect();
            let width = dataset.raw_element_size().ok()?;
            let (length, starts) = cf::stretches(ranges, &cf::strides(&shape, width), width);
            cf::spans(length, &starts)
                .map(|(span, _)| (address.saturating_add(span.start), span.end - span.start))
                .collect()
        }
        DataLayout::Chunked { .. } => chunks(file, dataset, ranges)?.iter().map(|it| (it.address, it.size)).collect(),
        DataLayout::Compact { .. } => return None,
    };
    let base = file.superblock().base_address;
    Some(
        extents
            .into_iter()
            .filter_map(|(at, size)| Some(at.checked_add(base)?..at.checked_add(base)?.checked_add(size)?))
            .collect(),
    )
}

fn layout(file: &Hdf5File, dataset: &Dataset) -> Option<DataLayout> {
    let layout = |it: &HdfMessage| if let HdfMessage::DataLayout(it) = it { Some(it.layout.clone()) } else { None };
    file.get_or_parse_header(dataset.address()).ok()?.messages.iter().find_map(layout)
}

/// The chunks that a box touches and that have been written.
pub(super) fn chunks(file: &Hdf5File, dataset: &Dataset, ranges: &[Range<usize>]) -> Option<Vec<ChunkEntry>> {
    let DataLayout::Chunked { address: index, chunk_indexing, .. } = layout(file, dataset)? else { return None };
    let (storage, shape, chunk) = (file.storage(), dataset.shape(), dataset.chunks()?);
    let (offsets, lengths, rank) = (file.superblock().offset_size, file.superblock().length_size, ranges.len() as u32);
    let bound = |index: fn(&Range<usize>) -> usize| -> Option<Vec<u64>> {
        ranges.iter().zip(&chunk).map(|(range, &length)| (index(range) as u64).checked_div(length.into())).collect()
    };
    let (first, last) = (bound(|range| range.start)?, bound(|range| range.end.saturating_sub(1))?);
    let bounds = Some((&first[..], &last[..]));
    let entries = match chunk_indexing {
        None => {
            let leaves = collect_btree_v1_leaves_storage(storage, index, offsets, lengths, Some(rank), &chunk, bounds);
            let entry = |(key, address)| {
                let BTreeV1Key::RawData { chunk_size, filter_mask, offsets } = key else { return None };
                Some(ChunkEntry { address, size: chunk_size.into(), filter_mask, offsets })
            };
            return leaves.ok()?.into_iter().map(entry).collect();
        }
        Some(ChunkIndexing::SingleChunk { filtered_size, filters }) => {
            Ok(vec![single_chunk_entry(index, filtered_size, filters, ranges.len())])
        }
        Some(ChunkIndexing::Implicit) => return None,
        Some(ChunkIndexing::BTreeV2) => {
            collect_v2_chunk_entries_storage(storage, index, offsets, lengths, rank, &chunk, bounds)
        }
        Some(ChunkIndexing::FixedArray { .. }) => {
            collect_fixed_array_chunk_entries_storage(storage, index, offsets, lengths, shape, &chunk, bounds)
        }
        Some(ChunkIndexing::ExtensibleArray { .. }) => {
            let most = dataset.max_dims();
            collect_extensible_array_chunk_entries_storage(
                storage, index, offsets, lengths, shape, most, &chunk, bounds,
            )
        }
    };
    // The index of chunks without filters gives no sizes.
    let plain =
        chunk.iter().fold(dataset.raw_element_size().ok()? as u64, |bytes, &it| bytes.saturating_mul(it.into()));
    Some(
        entries
            .ok()?
            .into_iter()
            .map(|it| ChunkEntry { size: if it.size == 0 { plain } else { it.size }, ..it })
            .collect(),
    )
}

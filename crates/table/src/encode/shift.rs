//! Adds a number to every value of a stored chunk of 64-bit integers. With a dictionary, only that changes.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::Statistics;

use super::Chunk;
use super::pages::compress;
use crate::{Error, Result};

/// `column` says where the chunk is in `bytes`.
pub(crate) fn shifted(bytes: Bytes, column: &ColumnChunkMetaData, by: i64) -> Result<Chunk> {
    let unfit = || Error::Mismatch(format!("the column {} cannot be renumbered", column.column_path()));
    let Some(Statistics::Int64(old)) = column.statistics() else { return Err(unfit()) };
    let (rows, compressed) = (column.num_values() as usize, column.compression() != Compression::UNCOMPRESSED);
    let mut pages = Vec::new();
    for page in SerializedPageReader::new(Arc::new(bytes), column, rows, None)? {
        let mut page = page?;
        let (body, values_start) = match &mut page {
            Page::DictionaryPage { buf, .. } => (buf, 0),
            Page::DataPage { buf, encoding: Encoding::RLE_DICTIONARY, .. } => (buf, usize::MAX),
            // The values follow the definition levels, which follow their length.
            Page::DataPage { buf, encoding: Encoding::PLAIN, .. } => {
                let levels = u32::from_le_bytes(*buf.first_chunk().ok_or_else(unfit)?);
                (buf, size_of::<u32>() + levels as usize)
            }
            _ => return Err(unfit()),
        };
        let (mut changed, size) = (body.to_vec(), body.len());
        for value in changed[values_start.min(size)..].as_chunks_mut().0 {
            *value = (i64::from_le_bytes(*value) + by).to_le_bytes();
        }
        *body = if compressed { compress(&changed)? } else { changed }.into();
        pages.push((page, size));
    }
    let [least, most] = [old.min_opt(), old.max_opt()].map(|extreme| extreme.map(|value| value + by));
    Ok(Chunk { rows, pages, compressed, statistics: Statistics::int64(least, most, None, old.null_count_opt(), false) })
}

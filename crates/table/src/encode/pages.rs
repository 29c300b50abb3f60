//! Cuts a chunk into pages, and compresses them.

use std::cell::RefCell;
use std::ops::Range;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use super::statistics::Extremes;
use super::{Chunk, Presence, hybrid};
use crate::Result;

/// One byte of each value then fills one zstd block, which has its own Huffman table.
pub(super) const PAGE_ROWS: usize = 128 * 1024;
const ZSTD_LEVEL: i32 = 1;
/// Far matches are rare in measurements, and a small table of them is a fifth faster than the default.
const ZSTD_HASH_LOG: u32 = 10;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new({
        let mut compressor = Compressor::new(ZSTD_LEVEL).expect("the level is valid");
        compressor.set_parameter(CParameter::HashLog(ZSTD_HASH_LOG)).expect("the size is valid");
        compressor
    });
}

/// A few stretches that are spread over `values`, to try encodings on.
pub(super) fn sample<T: Copy>(values: &[T], items_per_value: usize) -> Vec<T> {
    const STRETCHES: usize = 8;
    const STRETCH_VALUES: usize = 1024;
    let spacing = (values.len() / items_per_value).div_ceil(STRETCHES).max(1);
    let middles = values.chunks(spacing * items_per_value).map(|part| {
        let margin = (part.len() / items_per_value).saturating_sub(STRETCH_VALUES) / 2 * items_per_value;
        &part[margin..part.len() - margin]
    });
    middles.collect::<Vec<_>>().concat()
}

pub(super) fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    Ok(COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(bytes))?)
}

/// The pages of a chunk, while they are being made.
pub(super) struct Pages {
    pages: Vec<(Page, usize)>,
    compressed: bool,
}

impl Pages {
    pub fn new(compressed: bool) -> Self {
        Self { pages: Vec::new(), compressed }
    }

    /// Starts the chunk with a dictionary of `count` plainly encoded values.
    pub fn with_dictionary(mut self, mut values: Vec<u8>, count: usize) -> Result<Self> {
        let (buf, size) = self.seal(&mut values)?;
        let page = Page::DictionaryPage { buf, num_values: count as u32, encoding: Encoding::PLAIN, is_sorted: false };
        self.pages.push((page, size));
        Ok(self)
    }

    /// Adds the data pages. `put_values` appends a range of the values that are not NULL.
    pub fn with_data(
        mut self,
        presence: &Presence,
        encoding: Encoding,
        mut put_values: impl FnMut(&mut Vec<u8>, Range<usize>) -> Result<()>,
    ) -> Result<Self> {
        let (mut body, mut values_done) = (Vec::new(), 0);
        for start in (0..presence.rows).step_by(PAGE_ROWS) {
            let rows = PAGE_ROWS.min(presence.rows - start);
            let values = put_definition_levels(&mut body, presence, start, rows);
            put_values(&mut body, values_done..values_done + values)?;
            values_done += values;
            let (buf, size) = self.seal(&mut body)?;
            let page = Page::DataPage {
                buf,
                num_values: rows as u32,
                encoding,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            };
            self.pages.push((page, size));
        }
        Ok(self)
    }

    pub fn into_chunk(self, presence: &Presence, extremes: Extremes) -> Chunk {
        let statistics = extremes.into_statistics(presence.nulls());
        Chunk { rows: presence.rows, pages: self.pages, compressed: self.compressed, statistics }
    }

    /// Empties `body` into the bytes of a page, and gives its size before compression too.
    fn seal(&self, body: &mut Vec<u8>) -> Result<(Bytes, usize)> {
        let size = body.len();
        let bytes =
            if self.compressed { Bytes::copy_from_slice(&compress(body)?) } else { std::mem::take(body).into() };
        body.clear();
        Ok((bytes, size))
    }
}

/// Appends which rows hold a value, after the length of that, and returns how many do.
fn put_definition_levels(body: &mut Vec<u8>, presence: &Presence, start: usize, rows: usize) -> usize {
    let mut levels = Vec::new();
    let bits = presence.mask.as_ref().map(|mask| mask.inner().slice(start, rows));
    let present = bits.as_ref().map_or(rows, |bits| bits.count_set_bits());
    match bits {
        Some(bits) if present != 0 && present != rows => hybrid::put_bits(&mut levels, &bits),
        _ => hybrid::put_run(&mut levels, u32::from(present != 0), rows, 1),
    }
    body.extend_from_slice(&(levels.len() as u32).to_le_bytes());
    body.extend_from_slice(&levels);
    present
}

//! Cuts a column chunk into pages, and compresses them.

use std::cell::RefCell;
use std::ops::Range;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::file::statistics::Statistics;
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use super::hybrid;
use super::segment::Validity;
use super::statistics::MinMax;
use crate::Result;

/// With this many rows in a page, one byte of each value fills one zstd block, which has its own Huffman table.
pub(super) const PAGE_ROWS: usize = 128 * 1024;
/// BigQuery asks for pages under 1 MiB in files of more than this many columns.
const WIDE_TABLE_COLUMNS: usize = 100;
/// This leaves room for a page's definition levels.
const WIDE_TABLE_PAGE_BYTES: usize = 960 << 10;
/// Codes and floats are compressed only if that leaves no more than this share of their size.
pub(super) const WORTHWHILE_COMPRESSION: f64 = 0.88;
const ZSTD_LEVEL: i32 = 1;
/// Far matches are rare in measurements, and a small table of them is a fifth faster than the default.
const ZSTD_HASH_LOG: u32 = 10;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(new_compressor());
}

/// Whether and how the pages of a chunk are compressed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    None,
    /// It finds only matches that are near.
    Quick,
    /// It also finds those in the previous row of a grid. That is worth its time for a chunk that is used often.
    Thorough,
}

/// How many bytes of values a page may have. The indices into a dictionary always take fewer.
#[derive(Clone, Copy)]
pub(super) struct PageLimit(usize);

impl PageLimit {
    pub fn for_columns(count: usize) -> Self {
        Self(if count > WIDE_TABLE_COLUMNS { WIDE_TABLE_PAGE_BYTES } else { usize::MAX })
    }

    pub fn allows(self, bytes: usize) -> bool {
        bytes <= self.0
    }

    /// The rows of a page whose values take up to this many bytes each.
    pub fn rows(self, value_bytes: usize) -> usize {
        (self.0 / value_bytes).clamp(1, PAGE_ROWS)
    }
}

/// A column chunk, ready to be written.
pub(crate) struct Chunk {
    pub rows: usize,
    pub pages: Vec<EncodedPage>,
    pub is_compressed: bool,
    pub statistics: Statistics,
}

/// A page whose bytes are as the file will hold them.
pub(crate) struct EncodedPage {
    pub page: Page,
    pub uncompressed_size: usize,
}

impl Chunk {
    /// The bytes that its pages take.
    pub fn size(&self) -> usize {
        self.pages.iter().map(|encoded| encoded.page.buffer().len()).sum()
    }
}

/// Collects the pages of a chunk.
pub(super) struct ChunkBuilder<'a> {
    validity: &'a Validity,
    pages: Vec<EncodedPage>,
    compression: Compression,
}

impl<'a> ChunkBuilder<'a> {
    pub fn new(validity: &'a Validity, compression: Compression) -> Self {
        Self { validity, pages: Vec::new(), compression }
    }

    /// Starts the chunk with a dictionary of `count` values in the `PLAIN` encoding.
    pub fn add_dictionary_page(&mut self, mut values: Vec<u8>, count: usize) -> Result<()> {
        let uncompressed_size = values.len();
        let buf = self.take_page_bytes(&mut values)?;
        let page = Page::DictionaryPage { buf, num_values: count as u32, encoding: Encoding::PLAIN, is_sorted: false };
        self.pages.push(EncodedPage { page, uncompressed_size });
        Ok(())
    }

    /// Adds all data pages. For each in turn, `put_values` appends a range of the values that are not NULL.
    pub fn add_data_pages(
        &mut self,
        encoding: Encoding,
        page_rows: usize,
        mut put_values: impl FnMut(&mut Vec<u8>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let mut body = Vec::new();
        let mut first_value = 0;
        for first_row in (0..self.validity.rows).step_by(page_rows) {
            let rows = page_rows.min(self.validity.rows - first_row);
            let value_count = put_definition_levels(&mut body, self.validity, first_row, rows);
            put_values(&mut body, first_value..first_value + value_count)?;
            first_value += value_count;

            let uncompressed_size = body.len();
            let page = Page::DataPage {
                buf: self.take_page_bytes(&mut body)?,
                num_values: rows as u32,
                encoding,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            };
            self.pages.push(EncodedPage { page, uncompressed_size });
        }
        Ok(())
    }

    pub fn finish(self, min_max: MinMax) -> Chunk {
        let statistics = min_max.into_statistics(self.validity.null_count());
        let is_compressed = self.compression != Compression::None;
        Chunk { rows: self.validity.rows, pages: self.pages, is_compressed, statistics }
    }

    /// Empties `body` into the bytes of a page.
    fn take_page_bytes(&self, body: &mut Vec<u8>) -> Result<Bytes> {
        let mut compressed = match self.compression {
            Compression::None => return Ok(std::mem::take(body).into()),
            Compression::Quick => compress(body)?,
            Compression::Thorough => zstd::bulk::compress(body, ZSTD_LEVEL)?,
        };
        compressed.shrink_to_fit();
        body.clear();
        Ok(compressed.into())
    }
}

/// Appends the definition levels of `rows` rows after their length in bytes, and returns how many rows hold a value.
fn put_definition_levels(body: &mut Vec<u8>, validity: &Validity, first_row: usize, rows: usize) -> usize {
    let is_valid = validity.nulls.as_ref().map(|nulls| nulls.inner().slice(first_row, rows));
    let value_count = is_valid.as_ref().map_or(rows, |bits| bits.count_set_bits());

    let mut levels = Vec::new();
    match is_valid {
        Some(bits) if value_count != 0 && value_count != rows => hybrid::put_bits(&mut levels, &bits),
        _ => hybrid::put_run(&mut levels, u32::from(value_count != 0), rows, 1),
    }
    body.extend_from_slice(&(levels.len() as u32).to_le_bytes());
    body.extend_from_slice(&levels);
    value_count
}

fn new_compressor() -> Compressor<'static> {
    let mut compressor = Compressor::new(ZSTD_LEVEL).expect("the level is valid");
    compressor.set_parameter(CParameter::HashLog(ZSTD_HASH_LOG)).expect("the size is valid");
    compressor
}

pub(super) fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    Ok(COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(bytes))?)
}

/// The middles of a few equal parts of `items`, to try encodings on. No value is cut in two.
pub(super) fn sample<T: Copy>(items: &[T], items_per_value: usize) -> Vec<T> {
    const PARTS: usize = 8;
    const SAMPLED_VALUES_PER_PART: usize = 1024;

    let values_per_part = (items.len() / items_per_value).div_ceil(PARTS).max(1);
    let mut middles = Vec::with_capacity(PARTS);
    for part in items.chunks(values_per_part * items_per_value) {
        let skipped_values = (part.len() / items_per_value).saturating_sub(SAMPLED_VALUES_PER_PART);
        let margin = skipped_values / 2 * items_per_value;
        middles.push(&part[margin..part.len() - margin]);
    }
    middles.concat()
}

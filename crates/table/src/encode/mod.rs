//! Turns one column of one row group into a Parquet column chunk.
//!
//! The `parquet` crate would expand patterns and packed integers and hash them back into
//! dictionaries, so pages are built here and the crate writes their headers and the footer.
//!
//! The input is a list of [`Segment`]s. `dictionary` encodes them if a dictionary pays, and `plain` otherwise. Both
//! hand their values to `pages`, which adds the definition levels and compresses. A chunk that many row groups have,
//! such as that of the latitudes, is encoded once and cached under a hash from `identity`.

mod arrays;
mod dictionary;
mod hybrid;
mod identity;
mod indices;
mod pages;
mod plain;
mod quantized;
mod segment;
mod shift;
mod statistics;

use std::ops::Range;
use std::sync::Arc;

use self::dictionary::Dictionary;
pub(crate) use self::identity::IdentityHasher;
pub(crate) use self::pages::Chunk;
use self::pages::{PAGE_ROWS, PageLimit};
pub(crate) use self::segment::Segment;
use self::segment::Validity;
pub(crate) use self::shift::shift_chunk;
use self::statistics::MinMax;
use crate::{Cache, Column, ColumnType, Result};

/// Chunks are cached up to this size together, which holds the positions and polygons of two million curved cells.
const CACHE_BYTES: usize = 128 << 20;
/// Those of computed positions have a cache of their own, which holds a grid of ninety million points.
const COMPUTED_CACHE_BYTES: usize = 384 << 20;

/// Encodes the chunks of a table's columns, which it knows by their indices.
pub(crate) struct Encoder {
    /// The type of each column's values in the file.
    stored_types: Vec<ColumnType>,
    /// Whether floats may have the `BYTE_STREAM_SPLIT` encoding.
    allows_byte_stream_split: bool,
    page_limit: PageLimit,
    /// Chunks by the index of their column and their identity.
    cache: Cache<(usize, u128), Chunk>,
    computed_cache: Cache<(usize, u128), Chunk>,
}

impl Encoder {
    pub fn new(kinds: impl ExactSizeIterator<Item = ColumnType>, allows_byte_stream_split: bool) -> Self {
        Self {
            page_limit: PageLimit::for_columns(kinds.len()),
            stored_types: kinds.map(stored_type).collect(),
            allows_byte_stream_split,
            cache: Cache::new(CACHE_BYTES, Chunk::size),
            computed_cache: Cache::new(COMPUTED_CACHE_BYTES, Chunk::size),
        }
    }

    /// Encodes the segments. A chunk of patterns is cached, since other row groups are likely to have it too.
    pub fn encode(&self, column: usize, segments: Vec<Segment>) -> Result<Arc<Chunk>> {
        match identity::of_patterns(&segments) {
            Some(identity) => self.cache.get_or_make((column, identity), || self.encode_uncached(column, &segments)),
            None => self.encode_uncached(column, &segments).map(Arc::new),
        }
    }

    /// Asks for the segments only if no chunk with this identity is cached.
    pub fn encode_cached(
        &self,
        column: usize,
        identity: u128,
        read_segments: impl FnOnce() -> Result<Vec<Segment>>,
    ) -> Result<Arc<Chunk>> {
        let cache = if self.stored_types[column] == ColumnType::Float64 { &self.computed_cache } else { &self.cache };
        cache.get_or_make((column, identity), || self.encode_uncached(column, &read_segments()?))
    }

    /// Whether the column holds polygons, of which a large row group should not be in memory whole.
    pub fn has_large_values(&self, column: usize) -> bool {
        self.stored_types[column] == ColumnType::Polygon
    }

    /// Like [`encode_cached`](Self::encode_cached) for such a column, whose rows are asked for page by page.
    pub fn encode_by_page(
        &self,
        column: usize,
        identity: u128,
        rows: usize,
        read_rows: impl Fn(Range<usize>) -> Result<Column>,
    ) -> Result<Arc<Chunk>> {
        let stored = self.stored_types[column];
        self.cache.get_or_make((column, identity), || {
            let mut pages = Vec::new();
            let mut null_count = 0;
            for start in (0..rows).step_by(PAGE_ROWS) {
                let end = rows.min(start + PAGE_ROWS);
                let segments = [Segment { rows: end - start, column: Some(read_rows(start..end)?) }];
                let validity = Validity::of(&segments);
                pages.extend(plain::encode_byte_arrays(&segments, stored, &validity, self.page_limit)?.pages);
                null_count += validity.null_count();
            }
            let statistics = MinMax::new(stored).into_statistics(null_count);
            Ok(Chunk { rows, pages, is_compressed: true, statistics })
        })
    }

    fn encode_uncached(&self, column: usize, segments: &[Segment]) -> Result<Chunk> {
        let stored = self.stored_types[column];
        let validity = Validity::of(segments);
        if validity.null_count() == validity.rows {
            return plain::encode_nulls(stored, &validity);
        }
        if let Some(dictionary) = Dictionary::of(segments, stored)?
            && self.page_limit.allows(dictionary.page_bytes())
        {
            return dictionary.encode(stored, &validity);
        }
        if stored.arrow().is_primitive() {
            plain::encode_fixed_width(segments, stored, &validity, self.allows_byte_stream_split, self.page_limit)
        } else {
            plain::encode_byte_arrays(segments, stored, &validity, self.page_limit)
        }
    }
}

/// The type that values have in a file. Parquet has no integers narrower than 32 bits.
fn stored_type(kind: ColumnType) -> ColumnType {
    match kind {
        ColumnType::Int8 | ColumnType::Int16 | ColumnType::UInt8 | ColumnType::UInt16 => ColumnType::Int32,
        _ => kind,
    }
}

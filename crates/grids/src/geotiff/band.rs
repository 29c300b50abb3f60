//! The values of one band.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::Buffer;
use store::Blob;
use table::ColumnType;
use tiff_reader::{Ifd, TiffFile};

use super::failed;
use super::interleaved::Interleaved;
use crate::{Result, cf};

/// The planar configuration in which each band has tiles of its own.
pub(super) const BAND_BY_BAND: u16 = 2;

/// The bytes of each tile or strip.
pub(super) fn extents(image: &Ifd) -> Vec<Range<u64>> {
    let starts = image.tile_offsets().or_else(|| image.strip_offsets()).unwrap_or_default();
    let sizes = image.tile_byte_counts().or_else(|| image.strip_byte_counts()).unwrap_or_default();
    starts.into_iter().zip(sizes).map(|(start, size)| start..start.saturating_add(size)).collect()
}

pub(super) struct Band {
    pub file: Arc<TiffFile>,
    /// A file that must be fetched, and its [`extents`].
    pub remote: Option<Arc<(Blob, Vec<Range<u64>>)>>,
    pub image: usize,
    /// The image whose zeros mark the pixels that have no value.
    pub mask: Option<usize>,
    pub band: Arc<usize>,
    pub interleaved: Option<Arc<Interleaved>>,
    pub kind: ColumnType,
    pub is_half: bool,
}

impl cf::Data for Band {
    fn read(&self, ranges: &[Range<usize>]) -> Result<ArrayRef> {
        self.prefetch(ranges);
        let (rows, columns) = (&ranges[0], &ranges[1]);
        let read = |image, band| {
            self.file
                .read_band_window_bytes(image, band, rows.start, columns.start, rows.len(), columns.len())
                .map_err(failed)
        };
        let pixels = |it: &[Range<usize>]| {
            self.file.read_window_bytes(self.image, it[0].start, it[1].start, it[0].len(), it[1].len()).ok()
        };
        let shared = self
            .interleaved
            .as_ref()
            .zip(self.chunk_shape())
            .map(|(it, tile)| it.read(*self.band, ranges, &tile, pixels));
        let bytes = shared.transpose()?.flatten().map_or_else(|| read(self.image, *self.band), Ok)?;
        let values =
            if self.is_half { cf::from_halves(&bytes) } else { cf::numbers(self.kind, Buffer::from_vec(bytes))? };
        let Some(mask) = self.mask else { return Ok(values) };
        let is_hidden: arrow_array::BooleanArray = read(mask, 0)?.iter().map(|&shown| Some(shown == 0)).collect();
        Ok(arrow_select::nullif::nullif(&values, &is_hidden)?)
    }

    fn prefetch(&self, ranges: &[Range<usize>]) -> u64 {
        let Some(((blob, extents), shape)) = self.remote.as_deref().and_then(|it| Some((it, self.chunk_shape()?)))
        else {
            return 0;
        };
        let image = &self.file.ifds()[self.image];
        let (down, across) =
            ((image.height() as usize).div_ceil(shape[0]), (image.width() as usize).div_ceil(shape[1]));
        let plane = if image.planar_configuration() == BAND_BY_BAND { *self.band } else { 0 };
        let place =
            |tile: Vec<Range<usize>>| (plane * down + tile[0].start / shape[0]) * across + tile[1].start / shape[1];
        blob.prefetch(cf::tiles(ranges, &shape).filter_map(|tile| extents.get(place(tile)).cloned()))
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        let image = &self.file.ifds()[self.image];
        let shape = [
            image.tile_height().unwrap_or(image.rows_per_strip().min(image.height())),
            image.tile_width().unwrap_or(image.width()),
        ];
        Some(shape.map(|length| (length as usize).max(1)).to_vec())
    }
}

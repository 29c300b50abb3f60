//! Reads some or all values of a field as a column.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::UInt32Array;
use arrow_array::types::{Float32Type, UInt16Type};
use arrow_buffer::BooleanBuffer;
use bytes::Bytes;
use store::RangeReader;
use table::{Column, Packed};

use super::decoded::{Decoded, Numbers};
use super::headers::{Method, Packing};
use super::jpeg2000::Jpeg2000;
use super::scale::values_of;
use super::{bitmap, bits, ccsds, complex, ieee, images, run_length};
use crate::Result;
use crate::error::bad_input;
use crate::grib::grid::Grid;

/// Eight values of any width fill whole bytes, so a read can start at each multiple of this.
const VALUES_IN_WHOLE_BYTES: usize = 8;

/// Where the values of a field are in its file, and how they are packed.
#[derive(Clone, Debug)]
pub(in crate::grib) struct PackedValues {
    pub packing: Packing,
    pub bitmap_bytes: Option<Range<u64>>,
    pub value_bytes: Range<u64>,
    /// The number of packed values, where the message states it.
    pub count: Option<usize>,
}

impl PackedValues {
    /// Whether some of the values can be read without decoding all.
    pub fn is_seekable(&self) -> bool {
        matches!(self.packing.method, Method::Simple)
    }

    /// The bytes that [`read`](Self::read) needs.
    pub fn byte_ranges(&self, wanted: &Range<usize>) -> impl Iterator<Item = Range<u64>> {
        let value_bytes = if self.is_seekable() && self.bitmap_bytes.is_none() {
            self.simple_byte_range(wanted)
        } else {
            self.value_bytes.clone()
        };
        self.bitmap_bytes.clone().into_iter().chain([value_bytes])
    }

    /// The values of the stored points that are `wanted`.
    pub fn read(&self, reader: &RangeReader, grid: &Grid, wanted: Range<usize>) -> Result<Column> {
        let points = grid.points();
        let bitmap = self.bitmap_bytes.as_ref().map(|bytes| bitmap::read(reader, bytes, points)).transpose()?;
        let values_before = |point| bitmap.as_ref().map_or(point, |bitmap| bitmap.slice(0, point).count_set_bits());
        let count = values_before(points);
        self.check_count(count)?;

        if self.is_seekable() {
            let wanted_values = values_before(wanted.start)..values_before(wanted.end);
            let decoded = self.read_simple(reader, count, &wanted_values)?;
            let skip = wanted_values.start % VALUES_IN_WHOLE_BYTES;
            let bitmap = bitmap.map(|bitmap| bitmap.slice(wanted.start, wanted.len()));
            return Ok(self.column(decoded, skip, bitmap));
        }

        if self.is_image_of_grid() && !wanted.is_empty() {
            let bytes = self.all_bytes(reader)?;
            let (rows, skip) = Jpeg2000::open(&bytes, count, self.packing.scale)?.decode_rows(&wanted)?;
            return Ok(self.column(rows, skip, None).slice(0, wanted.len())?);
        }

        let decoded = self.read_all(reader, count)?;
        let column = self.column(decoded, 0, bitmap);
        if self.packing.is_boustrophedonic() {
            let order = UInt32Array::from(grid.every_other_row_reversed());
            return Ok(column.take(&order.slice(wanted.start, wanted.len()))?);
        }
        Ok(column.slice(wanted.start, wanted.len())?)
    }

    /// The values at a few `offsets` into the stored points that are `wanted`, if no others must be unpacked for that.
    pub fn read_few(
        &self,
        reader: &RangeReader,
        grid: &Grid,
        wanted: &Range<usize>,
        offsets: &[u32],
    ) -> Result<Option<Column>> {
        const LEAST_SPACING: usize = 8;
        const BLOCK_VALUES: u32 = 1 << 15;
        if self.is_image_of_grid() && !offsets.is_empty() {
            self.check_count(grid.points())?;
            let bytes = self.all_bytes(reader)?;
            let pixels: Vec<_> = offsets.iter().map(|&offset| wanted.start + offset as usize).collect();
            let decoded = Jpeg2000::open(&bytes, grid.points(), self.packing.scale)?.decode_pixels(&pixels)?;
            return Ok(Some(self.column(decoded, 0, None)));
        }

        let bits = usize::from(self.packing.bits);
        let can_pick = self.is_seekable() && self.bitmap_bytes.is_none() && (1..=16).contains(&bits);
        if !can_pick || offsets.len() * LEAST_SPACING > wanted.len() {
            return Ok(None);
        }
        self.check_count(grid.points())?;

        // Values that are in order are read a block at a time, which stays in the processor's cache.
        let is_sorted = offsets.is_sorted();
        let mut codes = Vec::with_capacity(offsets.len());
        for in_block in offsets.chunk_by(|a, b| !is_sorted || a / BLOCK_VALUES == b / BLOCK_VALUES) {
            let point_at = |offset: u32| wanted.start + offset as usize;
            let points = if is_sorted {
                point_at(in_block[0])..point_at(in_block[in_block.len() - 1]) + 1
            } else {
                wanted.clone()
            };
            let bytes = self.simple_bytes(reader, grid.points(), &points)?;
            let first_point = points.start - points.start % VALUES_IN_WHOLE_BYTES;
            let code_at =
                |&offset: &u32| (bits::word_at(&bytes, (point_at(offset) - first_point) * bits) >> (64 - bits)) as u16;
            codes.extend(in_block.iter().map(code_at));
        }
        Ok(Some(self.column(Decoded::codes(codes), 0, None)))
    }

    /// Whether the values are a JPEG 2000 image with a pixel for each point, of which parts can be decoded.
    fn is_image_of_grid(&self) -> bool {
        matches!(self.packing.method, Method::Jpeg2000) && self.bitmap_bytes.is_none()
    }

    fn all_bytes(&self, reader: &RangeReader) -> Result<Bytes> {
        Ok(reader.read(self.value_bytes.start, (self.value_bytes.end - self.value_bytes.start) as usize)?)
    }

    /// Fails if the message states another number of values. That of a constant field does not matter.
    fn check_count(&self, count: usize) -> Result<()> {
        let is_constant = self.is_seekable() && self.packing.bits == 0;
        match self.count {
            Some(stated) if stated != count && !is_constant => {
                Err(bad_input!("it has {stated} values for {count} points"))
            }
            _ => Ok(()),
        }
    }

    /// The bytes that hold some values in simple packing.
    fn simple_byte_range(&self, values: &Range<usize>) -> Range<u64> {
        let bits = u64::from(self.packing.bits);
        let start = (values.start / VALUES_IN_WHOLE_BYTES) as u64 * bits;
        let end = (values.end as u64 * bits).div_ceil(8);
        self.value_bytes.start + start..self.value_bytes.start + end
    }

    /// Reads the bytes that hold the `wanted` ones of `count` values in simple packing.
    fn simple_bytes(&self, reader: &RangeReader, count: usize, wanted: &Range<usize>) -> Result<Bytes> {
        let bits = usize::from(self.packing.bits);
        if (count * bits).div_ceil(8) as u64 > self.value_bytes.end - self.value_bytes.start {
            return Err(bad_input!("its data section is too short for {count} values of {bits} bits"));
        }
        let byte_range = self.simple_byte_range(wanted);
        Ok(reader.read(byte_range.start, (byte_range.end - byte_range.start) as usize)?)
    }

    /// Decodes the `wanted` ones of `count` values in simple packing (template 7.0), and those that precede them from
    /// a multiple of [`VALUES_IN_WHOLE_BYTES`] on.
    fn read_simple(&self, reader: &RangeReader, count: usize, wanted: &Range<usize>) -> Result<Decoded> {
        let bits = usize::from(self.packing.bits);
        let bytes = self.simple_bytes(reader, count, wanted)?;
        let length = wanted.start % VALUES_IN_WHOLE_BYTES + wanted.len();
        let scale = self.packing.scale;
        Ok(match bits {
            ..=16 => Decoded::codes(bits::unpack_narrow(&bytes, bits, length)),
            _ => Decoded::values(bits::unpack_wide(&bytes, bits, length, |integer| scale.value(integer as i64 as f64))),
        })
    }

    /// Decodes all `count` values of a packing that is not seekable.
    fn read_all(&self, reader: &RangeReader, count: usize) -> Result<Decoded> {
        let bytes = self.all_bytes(reader)?;
        if count == 0 {
            return Ok(Decoded::codes(Vec::new()));
        }

        let Packing { bits, scale, ref method } = self.packing;
        match method {
            Method::Complex(section) => complex::decode(section, &bytes, count, scale),
            Method::SecondOrder(header) => header.decode(&bytes, count, scale),
            Method::Ccsds(options) => ccsds::decode(&bytes, bits, *options, count, scale),
            Method::Jpeg2000 => Ok(Jpeg2000::open(&bytes, count, scale)?.decode_rows(&(0..count))?.0),
            Method::Png => images::decode_png(&bytes, count, scale),
            Method::RunLength(section) => run_length::decode(section, &bytes, count),
            Method::Ieee => ieee::decode(&bytes, bits, count),
            Method::Simple => unreachable!("simple packing is seekable"),
        }
    }

    /// The column of the decoded numbers after the first `skip`, with NULL at the points that `bitmap` leaves out.
    fn column(&self, decoded: Decoded, skip: usize, bitmap: Option<BooleanBuffer>) -> Column {
        let scale = self.packing.scale;
        match decoded.numbers {
            Numbers::Values(values) => {
                Column::Plain(Arc::new(bitmap::spread::<Float32Type>(values, skip, decoded.valid, bitmap)))
            }
            Numbers::Codes(codes) => Column::Packed(Packed {
                codes: bitmap::spread::<UInt16Type>(codes, skip, decoded.valid, bitmap),
                unpack: Arc::new(move |codes| values_of(codes, scale)),
            }),
        }
    }
}

//! Integers that are stored as a JPEG 2000 image (template 7.40). Only the code blocks that are needed are decoded.

use std::collections::BTreeMap;
use std::ops::Range;

use j2k_native::{DecodeSettings, DecoderContext, Image};

use super::decoded::{Decoded, Numbers};
use super::images::check_size;
use super::scale::Scale;
use crate::Result;
use crate::error::bad_input;

/// Points are grouped by squares of this many pixels a side, about what the coarser code blocks cover.
const SQUARE_SIDE: usize = 128;
/// One square costs about as much as this many pixels of a whole image do.
const PIXELS_PER_SQUARE: usize = 100_000;

pub(super) struct Jpeg2000<'a> {
    image: Image<'a>,
    scale: Scale,
}

/// A rectangle of pixels.
struct Region {
    columns: Range<usize>,
    rows: Range<usize>,
}

impl Region {
    fn pixels(&self) -> usize {
        self.columns.len() * self.rows.len()
    }
}

impl<'a> Jpeg2000<'a> {
    /// Reads the header of an image, which must have `count` pixels.
    pub fn open(bytes: &'a [u8], count: usize, scale: Scale) -> Result<Self> {
        let image = Image::new(bytes, &DecodeSettings::strict()).map_err(damaged)?;
        check_size(u64::from(image.width()) * u64::from(image.height()), count)?;
        Ok(Self { image, scale })
    }

    fn width(&self) -> usize {
        self.image.width() as usize
    }

    /// The rows of the image that have the `wanted` pixels, and how many pixels of those come before the first.
    pub fn decode_rows(&self, wanted: &Range<usize>) -> Result<(Decoded, usize)> {
        let rows = wanted.start / self.width()..wanted.end.div_ceil(self.width());
        let numbers = self.decode(&Region { columns: 0..self.width(), rows })?;
        Ok((Decoded { numbers, valid: None }, wanted.start % self.width()))
    }

    /// These pixels, of which there is at least one.
    pub fn decode_pixels(&self, pixels: &[usize]) -> Result<Decoded> {
        let mut picked = None;
        for indices in self.groups(pixels) {
            let region = self.region_around(indices.iter().map(|&index| pixels[index]));
            let offset_of = |index: usize| {
                let row = pixels[index] / self.width() - region.rows.start;
                row * region.columns.len() + pixels[index] % self.width() - region.columns.start
            };
            let decoded = self.decode(&region)?;
            let blank = || match decoded {
                Numbers::Codes(_) => Numbers::Codes(vec![0; pixels.len()]),
                Numbers::Values(_) => Numbers::Values(vec![0.0; pixels.len()]),
            };
            match (picked.get_or_insert_with(blank), &decoded) {
                (Numbers::Codes(to), Numbers::Codes(from)) => {
                    indices.iter().for_each(|&it| to[it] = from[offset_of(it)])
                }
                (Numbers::Values(to), Numbers::Values(from)) => {
                    indices.iter().for_each(|&it| to[it] = from[offset_of(it)])
                }
                _ => unreachable!("all regions of an image have one depth"),
            }
        }
        Ok(Decoded { numbers: picked.expect("there is a pixel"), valid: None })
    }

    /// The indices of the `pixels` in each square, or all in one group if decoding the squares apart would cost more.
    fn groups(&self, pixels: &[usize]) -> Vec<Vec<usize>> {
        let most_squares = self.region_around(pixels.iter().copied()).pixels() / PIXELS_PER_SQUARE;
        let mut by_square = BTreeMap::<_, Vec<usize>>::new();
        for (index, pixel) in pixels.iter().enumerate() {
            let square = (pixel / self.width() / SQUARE_SIDE, pixel % self.width() / SQUARE_SIDE);
            by_square.entry(square).or_default().push(index);
            if by_square.len() > most_squares {
                return vec![(0..pixels.len()).collect()];
            }
        }
        by_square.into_values().collect()
    }

    fn region_around(&self, pixels: impl Iterator<Item = usize> + Clone) -> Region {
        fn span(numbers: impl Iterator<Item = usize> + Clone) -> Range<usize> {
            numbers.clone().min().unwrap_or(0)..numbers.max().map_or(0, |last| last + 1)
        }
        let width = self.width();
        Region {
            columns: span(pixels.clone().map(|pixel| pixel % width)),
            rows: span(pixels.map(|pixel| pixel / width)),
        }
    }

    fn decode(&self, region: &Region) -> Result<Numbers> {
        let Region { columns, rows } = region;
        let rectangle = (columns.start as u32, rows.start as u32, columns.len() as u32, rows.len() as u32);
        let is_whole = rectangle == (0, 0, self.image.width(), self.image.height());
        let mut context = DecoderContext::default();

        // The decoder works in single precision, which holds integers of this depth exactly and needs no repacking.
        if is_whole && self.image.original_bit_depth() <= 16 {
            let decoded = self.image.decode_components_with_context(&mut context).map_err(damaged)?;
            if let [grey] = decoded.planes()
                && !grey.signed()
            {
                check_size(grey.samples().len() as u64, region.pixels())?;
                return Ok(Numbers::Codes(grey.samples().iter().map(|&sample| (sample + 0.5) as u16).collect()));
            }
        }

        let decoded = if is_whole {
            self.image.decode_native_components_with_context(&mut context)
        } else {
            self.image.decode_native_region_components_with_context(rectangle, &mut context)
        };
        let decoded = decoded.map_err(damaged)?;
        let [grey] = decoded.planes() else { return Err(bad_input!("its JPEG 2000 image is not greyscale")) };
        let samples = grey.data().chunks_exact(grey.bytes_per_sample().into());
        check_size(samples.len() as u64, region.pixels())?;

        let integers = samples.map(|sample| integer_of(sample, grey.signed()));
        Ok(if grey.signed() || grey.bit_depth() > 16 {
            Numbers::Values(integers.map(|integer| self.scale.value(integer as f64)).collect())
        } else {
            Numbers::Codes(integers.map(|integer| integer as u16).collect())
        })
    }
}

/// Reads a little-endian sample.
fn integer_of(sample: &[u8], is_signed: bool) -> i64 {
    let is_negative = is_signed && sample.last().is_some_and(|&high| high >= 0x80);
    sample.iter().rev().fold(-i64::from(is_negative), |integer, &byte| integer << 8 | i64::from(byte))
}

fn damaged(error: impl std::fmt::Display) -> crate::Error {
    bad_input!("its JPEG 2000 image is damaged: {error}")
}

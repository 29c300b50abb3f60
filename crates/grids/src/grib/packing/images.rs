//! Integers that are stored as a PNG image.

use std::io::Cursor;

use super::bits;
use super::decoded::Decoded;
use super::scale::Scale;
use crate::Result;
use crate::error::bad_input;

/// Template 7.41. Integers of 24 and 32 bits are spread over the colours.
pub(super) fn decode_png(bytes: &[u8], count: usize, scale: Scale) -> Result<Decoded> {
    let damaged = |error| bad_input!("its PNG image is damaged: {error}");
    let limits = png::Limits { bytes: 8 * count + (1 << 20) };
    let mut reader = png::Decoder::new_with_limits(Cursor::new(bytes), limits).read_info().map_err(damaged)?;

    let width = reader.info().width as usize;
    let depth = reader.info().bits_per_pixel();
    check_size(width as u64 * u64::from(reader.info().height), count)?;
    if depth > 32 || reader.info().interlaced {
        return Err(bad_input!("its PNG image is interlaced or has more than 32 bits"));
    }

    let mut codes = Vec::with_capacity(if depth <= 16 { count } else { 0 });
    let mut values = Vec::new();
    while let Some(row) = reader.next_row().map_err(damaged)? {
        match depth {
            8 => codes.extend(row.data().iter().map(|&byte| u16::from(byte))),
            ..=16 => codes.extend(bits::unpack_narrow(row.data(), depth, width)),
            _ => values.extend(bits::unpack_wide(row.data(), depth, width, |integer| scale.value(integer as f64))),
        }
    }
    check_size((codes.len() + values.len()) as u64, count)?;
    Ok(if depth <= 16 { Decoded::codes(codes) } else { Decoded::values(values) })
}

pub(super) fn check_size(pixels: u64, count: usize) -> Result<()> {
    if pixels != count as u64 {
        return Err(bad_input!("its image has {pixels} pixels for {count} values"));
    }
    Ok(())
}

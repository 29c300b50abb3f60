//! The HDF5 filters that the library lacks, and faster forms of the two that nearly every file uses.

use std::cell::Cell;
use std::io::Read;

use hdf5_reader::FilterRegistry;
use hdf5_reader::error::{Error, Result};
use multiversion::multiversion;
use zarrs::array::codec::bytes_to_bytes::blosc::{blosc_decompress_bytes, blosc_validate};

/// The numbers under which The HDF Group registers them.
const DEFLATE: u16 = 1;
const SHUFFLE: u16 = 2;
const BZIP2: u16 = 307;
const BLOSC: u16 = 32001;
const ZSTD: u16 = 32015;

thread_local! {
    /// The library does not tell a filter how large its result may be.
    static ROOM: Cell<usize> = const { Cell::new(0) };
}

/// Runs `read`, during which chunks unpack to `chunk_bytes`.
pub(super) fn with_chunk_bytes<T>(chunk_bytes: usize, read: impl FnOnce() -> T) -> T {
    // A checksum, or the header of another filter, may be inside.
    ROOM.set(chunk_bytes + 4096);
    read()
}

pub(super) fn registry() -> FilterRegistry {
    let mut registry = FilterRegistry::new();
    registry.register(DEFLATE, Box::new(|_, bytes, _| inflate(bytes)));
    registry.register(SHUFFLE, Box::new(|_, bytes, width| Ok(unshuffle(bytes, width))));
    registry.register(ZSTD, Box::new(|_, bytes, _| zstd::bulk::decompress(bytes, ROOM.get()).map_err(failed)));
    registry.register(
        BZIP2,
        Box::new(|_, bytes, _| {
            let mut unpacked = Vec::new();
            bzip2::bufread::BzDecoder::new(bytes).take(ROOM.get() as u64).read_to_end(&mut unpacked).map_err(failed)?;
            Ok(unpacked)
        }),
    );
    registry.register(
        BLOSC,
        Box::new(|_, bytes, _| {
            let size = blosc_validate(bytes)
                .filter(|&size| size <= ROOM.get())
                .ok_or_else(|| failed("a blosc header is damaged"))?;
            blosc_decompress_bytes(bytes, size, 1).map_err(failed)
        }),
    );
    registry
}

fn failed(error: impl ToString) -> Error {
    Error::DecompressionError(error.to_string())
}

fn inflate(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut unpacked = vec![0; ROOM.get()];
    let length = libdeflater::Decompressor::new().zlib_decompress(bytes, &mut unpacked).map_err(failed)?;
    unpacked.truncate(length);
    Ok(unpacked)
}

/// The filter stores the first bytes of all values, then the second bytes, and so on. What is left over stays.
#[multiversion(targets("x86_64+avx2+bmi2"))]
fn unshuffle(bytes: &[u8], width: usize) -> Vec<u8> {
    let (mut values, count) = (vec![0; bytes.len()], bytes.len() / width.max(1));
    macro_rules! interleave {
        ($type:ty) => {{
            const WIDTH: usize = size_of::<$type>();
            let planes: [&[u8]; WIDTH] = std::array::from_fn(|plane| &bytes[plane * count..][..count]);
            for (index, slot) in values.as_chunks_mut::<WIDTH>().0[..count].iter_mut().enumerate() {
                let mut value: $type = 0;
                for (place, plane) in planes.iter().enumerate() {
                    value |= <$type>::from(plane[index]) << (8 * place);
                }
                *slot = value.to_le_bytes();
            }
        }};
    }
    match width {
        2 => interleave!(u16),
        4 => interleave!(u32),
        8 => interleave!(u64),
        _ => return hdf5_reader::filters::shuffle::unshuffle(bytes, width),
    }
    values[count * width..].copy_from_slice(&bytes[count * width..]);
    values
}

//! The compression that chunks of NetCDF and Zarr have. None unpacks to more than the room that it is given.

use std::io::{self, Read};

use zarrs::array::codec::bytes_to_bytes::blosc::{blosc_decompress_bytes, blosc_validate};

/// Unpacks some bytes into no more than so many.
pub(crate) type Unpack = fn(&[u8], usize) -> io::Result<Vec<u8>>;

pub(crate) const ZSTD: Unpack = zstd::bulk::decompress;
pub(crate) const GZIP: Unpack = |bytes, room| read(flate2::bufread::MultiGzDecoder::new(bytes), room);
pub(crate) const ZLIB: Unpack = |bytes, room| read(flate2::bufread::ZlibDecoder::new(bytes), room);
pub(crate) const BZIP2: Unpack = |bytes, room| read(bzip2::bufread::MultiBzDecoder::new(bytes), room);
pub(crate) const BLOSC: Unpack = |bytes, room| match blosc_validate(bytes) {
    Some(size) if size <= room => blosc_decompress_bytes(bytes, size, 1).map_err(io::Error::other),
    Some(_) => Err(too_large(room)),
    None => Err(io::Error::other("its Blosc header is damaged")),
};

fn read(decoder: impl Read, room: usize) -> io::Result<Vec<u8>> {
    let mut unpacked = Vec::new();
    if decoder.take(room as u64 + 1).read_to_end(&mut unpacked)? > room {
        return Err(too_large(room));
    }
    Ok(unpacked)
}

fn too_large(room: usize) -> io::Error {
    io::Error::other(format!("it unpacks to more than its {room} bytes"))
}

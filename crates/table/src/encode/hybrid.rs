//! Parquet's hybrid of runs and bit packing, which holds definition levels and dictionary indices.
//! See "Run Length Encoding / Bit-Packing Hybrid" in the format's `Encodings.md`.

use arrow_buffer::BooleanBuffer;
use multiversion::multiversion;

/// Bit packing works on groups of this many values.
const GROUP: usize = 8;
/// It takes several passes, each over this many values, which vector instructions can then do.
const BLOCK: usize = 1024;

/// The bits that `largest` needs. Never 0, which some readers refuse.
pub(super) fn bits_for(largest: u32) -> usize {
    (u32::BITS - largest.leading_zeros()).max(1) as usize
}

/// Appends `count` times `value`.
pub(super) fn put_run(out: &mut Vec<u8>, value: u32, count: usize, width: usize) {
    put_varint(out, count << 1);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

/// Appends each of `values` less `base`, in a `width` of up to 16, or else 32. Nothing may follow.
pub(super) fn put_values<T: Copy + Into<u32>>(out: &mut Vec<u8>, values: &[T], base: u32, width: usize) {
    if values.is_empty() {
        return;
    }
    let groups = values.len().div_ceil(GROUP);
    put_varint(out, groups << 1 | 1);
    let start = out.len();
    // The spare bytes let every group be stored as one `u128`.
    out.resize(start + groups * width + size_of::<u128>(), 0);
    pack(&mut out[start..], values, base, width);
    out.truncate(start + groups * width);
}

#[multiversion(targets("x86_64+avx512bw+avx512dq+avx512vl+bmi2", "x86_64+avx2+bmi2"))]
fn pack<T: Copy + Into<u32>>(out: &mut [u8], values: &[T], base: u32, width: usize) {
    let values_from_zero = values.iter().map(|&value| value.into() - base);
    macro_rules! whole_bytes {
        ($type:ty) => {
            for (slot, value) in out.as_chunks_mut().0.iter_mut().zip(values_from_zero) {
                *slot = (value as $type).to_le_bytes();
            }
        };
    }
    match width {
        8 => whole_bytes!(u8),
        16 => whole_bytes!(u16),
        32 => whole_bytes!(u32),
        _ => {
            let mut block = [[0; 2]; BLOCK];
            for (index, values) in values.chunks(BLOCK).enumerate() {
                block[values.len()..].fill([0; 2]);
                for (slot, &value) in block.iter_mut().zip(values) {
                    *slot = ((value.into() - base) as u16).to_le_bytes();
                }
                let fours = &mut block.as_flattened_mut().as_chunks_mut().0[..2 * values.len().div_ceil(GROUP)];
                squeeze(&mut out[index * BLOCK / GROUP * width..], fours, width);
            }
        }
    }
}

/// Closes the gaps within each four values of 16 bits, and then between those.
#[inline(always)]
fn squeeze(out: &mut [u8], fours: &mut [[u8; 8]], width: usize) {
    const EVEN_LANES: u64 = 0x0000_ffff_0000_ffff;
    for four in &mut *fours {
        let lanes = u64::from_le_bytes(*four);
        let pairs = lanes & EVEN_LANES | (lanes >> 16 & EVEN_LANES) << width;
        *four = (pairs & 0xffff_ffff | pairs >> 32 << (2 * width)).to_le_bytes();
    }
    let bits = 4 * width % 64;
    for (index, group) in fours.as_chunks::<2>().0.iter().enumerate() {
        let [low, high] = group.map(u64::from_le_bytes);
        let group = u128::from(low | high << bits) | u128::from(high >> 1 >> (63 - bits)) << 64;
        out[index * width..][..size_of::<u128>()].copy_from_slice(&group.to_le_bytes());
    }
}

/// Appends `bits` at width 1, with runs where 64 in a row are equal. Nothing may follow.
pub(super) fn put_bits(out: &mut Vec<u8>, bits: &BooleanBuffer) {
    let chunks = bits.bit_chunks();
    let words: Vec<u64> = chunks.iter().collect();
    let uniform = |word: u64| (word == 0 || word == u64::MAX).then_some(word as u32 & 1);
    for alike in words.chunk_by(|&a, &b| uniform(a) == uniform(b)) {
        match uniform(alike[0]) {
            Some(bit) => put_run(out, bit, 64 * alike.len(), 1),
            None => put_packed_bytes(out, size_of_val(alike), alike.iter().flat_map(|word| word.to_le_bytes())),
        }
    }
    if chunks.remainder_len() > 0 {
        put_packed_bytes(out, chunks.remainder_len().div_ceil(GROUP), chunks.remainder_bits().to_le_bytes());
    }
}

fn put_packed_bytes(out: &mut Vec<u8>, count: usize, bytes: impl IntoIterator<Item = u8>) {
    put_varint(out, count << 1 | 1);
    out.extend(bytes.into_iter().take(count));
}

fn put_varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

//! A gridded file of any format; the corpus decides which.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    weather_mv_fuzz::read_grids(&store::Content::File(bytes::Bytes::copy_from_slice(bytes).into()));
});

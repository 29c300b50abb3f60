//! A station file.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    weather_mv_fuzz::read_rainfall(rainfall::Kind::Stations, "A.csv", bytes);
});

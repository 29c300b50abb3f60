//! A transcription.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    weather_mv_fuzz::read_rainfall(rainfall::Kind::Ensemble, "DRain_1931-1940_RainNos_A_B001-1.json", bytes);
});

//! The `.idx` or `.index` beside a GRIB file.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(grids::entries_in(&String::from_utf8_lossy(bytes)).is_sorted_by_key(|entry| entry.start));
});

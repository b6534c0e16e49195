#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| flowscore_fuzz::npy(data));

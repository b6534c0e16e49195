//! `flowscore._native`: borrows arrays, lets go of the GIL, maps errors and polls for Ctrl-C.

mod arrays;
mod borrow;
mod choices;
mod errors;
mod files;
mod frames;
mod job;
mod libraries;
mod pending_file;
mod pictures;
mod wait;

#[pyo3::pymodule]
mod _native {
    use flowscore_core::{colour, format::FORMATS, kernel::simd, parallel::pool};
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        arrays::{Spec, epe_map, score, score_with},
        files::{Facts, Source, file_pieces, file_states, list_folder},
        frames::{adjusted, in_pixels, pack_chunks, scored_truth, to_pairs, transformed, write},
        job::Job,
        pending_file::{Lock, PendingFile},
        pictures::{dilated, encode_animation, encode_picture, labelled, paint_errors, paint_flow, top_speed},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const ERROR_COLOURS: [colour::Rgb; 10] = colour::ERROR_COLOURS;

    /// The numpy crate does this when it first sees an array, and then panics if it fails or Ctrl-C interrupts it.
    #[pyfunction]
    fn find_numpy(py: Python) -> PyResult<()> {
        numpy::get_array_module(py).map(drop)
    }

    /// Each format's extension, whether the core writes it, and whether its files may hold something other than flow.
    #[pyfunction]
    fn formats() -> Vec<(&'static str, bool, bool)> {
        FORMATS.iter().map(|format| (format.name, format.write.is_some(), format.is_non_flow.is_some())).collect()
    }

    #[pyfunction]
    fn cores() -> usize {
        pool::cores()
    }

    #[pyfunction]
    fn simd_levels() -> Vec<&'static str> {
        simd::names()
    }

    #[pyfunction]
    fn use_simd(name: &str) -> bool {
        simd::choose(name)
    }
}

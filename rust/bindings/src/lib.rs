//! `flowscore._native`: borrows arrays, lets go of the GIL, maps errors and polls for Ctrl-C.

mod arrays;
mod borrow;
mod choices;
mod draft;
mod errors;
mod files;
mod frames;
mod hdf5;
mod job;
mod pictures;
mod wait;

#[pyo3::pymodule]
mod _native {
    use flowscore_core::{colour, pool, simd};
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        arrays::{Spec, epe_map, score},
        draft::{Draft, Lock},
        files::{Facts, Source, list_folder},
        frames::{deflate_chunk, to_pairs, write},
        job::Job,
        pictures::{encode_picture, paint_errors, paint_flow, top_speed},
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

//! `rlburn._native`: the crate `rlburn`, for the Python package. `rlburn/_native.pyi` describes it.

mod actor;
mod errors;
mod experiment;
mod host;
mod local_link;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::actor::Actor;
    #[pymodule_export]
    use crate::experiment::Experiment;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command line in `words`, and gives its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
        py.detach(|| rlburn_cli::Program::new().main_of_script(words))
    }

    /// Whether `id` is the name of one of rlburn's small environments, or of an Atari game.
    #[pyfunction]
    fn is_built_in(id: &str) -> bool {
        rlburn::internal::is_built_in(id)
    }
}

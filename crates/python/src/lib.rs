//! The native part of the Python package, `weather_mv._native`. The package in `python/` gives it its public face.
//!
//! Options arrive as the words of a command line, and reports leave as JSON, so both are defined once for Python and for
//! the command. `work` runs anything long without the GIL, `files` reads gridded files, and `stream` exports Arrow.

mod errors;
mod files;
mod skipped;
mod stream;
mod work;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: cli::Allocator = cli::Allocator;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use cli::embed::{self, Wheel};
    use pyo3::prelude::*;
    use serde_json::json;

    #[pymodule_export]
    use crate::files::Files;
    #[pymodule_export]
    use crate::stream::Stream;
    use crate::work::{self, ShowProgress};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs a command line, and returns its exit status. The paths are those of the script and of this module.
    #[pyfunction]
    fn main(py: Python, words: Vec<OsString>, command: PathBuf, module: PathBuf) -> u8 {
        Wheel { command, module }.declare();
        py.detach(|| cli::main(words))
    }

    /// Runs a load, and returns its report as JSON.
    #[pyfunction]
    fn load(py: Python, inputs: Vec<String>, words: Vec<String>, progress: ShowProgress) -> PyResult<String> {
        let report = work::run(py, progress, |cancel, observer| embed::run_load(inputs, words, cancel, observer))?;
        Ok(json!(report).to_string())
    }

    /// Returns the report of `inspect` as JSON.
    #[pyfunction]
    fn inspect(py: Python, inputs: Vec<String>, words: Vec<String>, progress: ShowProgress) -> PyResult<String> {
        let report = work::run(py, progress, |cancel, observer| embed::run_inspect(inputs, words, cancel, observer))?;
        Ok(json!(report).to_string())
    }

    /// If `inputs` name a loaded output, returns its views and its tables as JSON.
    #[pyfunction]
    fn find_output(py: Python, inputs: Vec<String>) -> PyResult<Option<String>> {
        let loaded = work::run(py, None, |_, _| embed::find_output(&inputs))?;
        Ok(loaded.filter(|loaded| !loaded.tables.is_empty()).map(|loaded| {
            let describe = |table: &engine::LoadedTable| json!({ "name": table.name, "parts": table.parts(), "needs_upgrade": table.needs_upgrade });
            json!({ "views": loaded.snapshot_views(), "tables": Vec::from_iter(loaded.tables.iter().map(describe)) }).to_string()
        }))
    }
}

//! Gridded files whose headers have been read.

use cli::embed;
use engine::{Error, GridFiles, TextLayout, Wanted};
use pyo3::prelude::*;
use serde_json::json;

use crate::errors::to_exception;
use crate::stream::Stream;
use crate::work::{self, ShowProgress};

#[pyclass(frozen, module = "weather_mv._native")]
pub struct Files {
    files: GridFiles,
    skips_bad_files: bool,
}

#[pymethods]
impl Files {
    #[new]
    fn open(
        py: Python,
        inputs: Vec<String>,
        words: Vec<String>,
        skips_bad_files: bool,
        progress: ShowProgress,
    ) -> PyResult<Self> {
        let files = work::run(py, progress, |cancel, observer| {
            let mut read = embed::parse_read(inputs, words)?;
            read.cancel = cancel;
            read.open(observer)
        })?;
        let summary = files.summary();
        match summary.rejected.first() {
            Some(first) if !skips_bad_files || summary.files_loaded == 0 => {
                Err(to_exception(Error::Rejected(first.clone())))
            }
            _ => Ok(Self { files, skips_bad_files }),
        }
    }

    /// Their summary as JSON, and what the user should be told of it.
    fn summary(&self) -> (String, Vec<String>) {
        (json!(self.files.summary()).to_string(), embed::remarks(self.files.summary()))
    }

    /// The SQL that gives the syntax tree of `query`.
    #[staticmethod]
    fn statement_for_syntax_tree(query: &str) -> String {
        Wanted::statement_for_syntax_tree(query)
    }

    /// What the query with this syntax tree wants, as JSON.
    fn wanted_by(&self, syntax_tree: &str) -> String {
        json!(Wanted::of_syntax_tree(syntax_tree, &self.files.summary().schema)).to_string()
    }

    /// The rows that are `wanted`, which is JSON. Texts are views or dictionaries.
    fn stream(&self, wanted: &str, texts_as_views: bool) -> PyResult<Stream> {
        let wanted = serde_json::from_str(wanted).map_err(|cause| to_exception(Error::Usage(cause.to_string())))?;
        let texts = if texts_as_views { TextLayout::View } else { TextLayout::Dictionary };
        Stream::new(self.files.clone(), wanted, texts, self.skips_bad_files).map_err(to_exception)
    }
}

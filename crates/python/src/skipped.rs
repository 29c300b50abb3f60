//! Tells of the files that turn out to be bad while they are decoded, and are skipped.

use std::sync::{Mutex, PoisonError};

use engine::Notice;
use pyo3::prelude::*;

/// A thread that decodes must not wait for the GIL, so what it finds is kept until a call from Python can warn of it.
#[derive(Default)]
pub struct Skipped(Mutex<Vec<String>>);

impl Skipped {
    pub fn add(&self, notice: &Notice) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(format!("rejected {notice}"));
    }

    pub fn warn(&self, py: Python) -> PyResult<()> {
        for message in self.take() {
            let category = py.import("weather_mv.errors")?.getattr("WeatherWarning")?;
            py.import("warnings")?.call_method1("warn", (message, category))?;
        }
        Ok(())
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Another library may have read all rows on its own threads.
impl Drop for Skipped {
    fn drop(&mut self) {
        self.take().iter().for_each(|message| eprintln!("{}", message.escape_debug()));
    }
}

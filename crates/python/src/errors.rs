//! Turns the engine's errors into the package's exceptions.

use engine::Error;
use pyo3::{PyErr, import_exception};

import_exception!(weather_mv.errors, WeatherError);
import_exception!(weather_mv.errors, UsageError);
import_exception!(weather_mv.errors, RejectedError);

pub fn to_exception(error: Error) -> PyErr {
    match error {
        Error::Usage(message) | Error::Selection(message) => UsageError::new_err(message),
        Error::Rejected(notice) | Error::Damaged(notice) => RejectedError::new_err((notice.uri, notice.message)),
        other => WeatherError::new_err(other.to_string()),
    }
}

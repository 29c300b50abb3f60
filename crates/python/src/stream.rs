//! Exports record batches by Arrow's PyCapsule interface.

use std::ffi::CStr;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, ThreadId};

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, SchemaRef};
use engine::{Error, Event, GridFiles, TextLayout, Wanted};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::to_exception;
use crate::skipped::Skipped;
use crate::work::{self, ShowProgress};

const STREAM: &CStr = c"arrow_array_stream";
const SCHEMA: &CStr = c"arrow_schema";

type Rows = Box<dyn Iterator<Item = engine::Result<RecordBatch>> + Send>;

/// Rows that any number of consumers can each read from the start.
#[pyclass(frozen, module = "weather_mv._native")]
pub struct Stream {
    schema: SchemaRef,
    start: Box<dyn Fn(Arc<Skipped>) -> engine::Result<Rows> + Send + Sync>,
    /// The thread that made the stream.
    caller: ThreadId,
    /// How many rows there are at most.
    most_rows: u64,
}

/// The batches of a stream one by one, each as a stream of its own.
#[pyclass(frozen, module = "weather_mv._native")]
pub struct Batches {
    schema: SchemaRef,
    rows: Mutex<Rows>,
    skipped: Arc<Skipped>,
}

impl Stream {
    pub fn new(files: GridFiles, wanted: Wanted, texts: TextLayout, skips_bad_files: bool) -> engine::Result<Self> {
        let schema = files.arrow_schema(&wanted, texts)?;
        let most_rows = files.summary().rows;
        let start = move |skipped: Arc<Skipped>| {
            let is_kept = move |batch: &engine::Result<RecordBatch>| match batch {
                Err(Error::Rejected(notice)) if skips_bad_files => {
                    skipped.add(notice);
                    false
                }
                _ => true,
            };
            Ok(Box::new(files.batches(&wanted, texts)?.filter(is_kept)) as Rows)
        };
        Ok(Self { schema, start: Box::new(start), caller: thread::current().id(), most_rows })
    }

    fn of_batches(schema: SchemaRef, batches: Arc<[RecordBatch]>) -> Self {
        let most_rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        let start = move |_| {
            let batches = batches.clone();
            Ok(Box::new((0..batches.len()).map(move |index| Ok(batches[index].clone()))) as Rows)
        };
        Self { schema, start: Box::new(start), caller: thread::current().id(), most_rows }
    }
}

#[pymethods]
impl Stream {
    /// Decodes all rows into memory. Unlike a consumer of the stream, it can raise our own exceptions.
    fn collect(&self, py: Python, progress: ShowProgress) -> PyResult<Self> {
        let skipped = Arc::<Skipped>::default();
        let batches = work::run(py, progress, |cancel, observer| {
            observer(Event::Planned { files: 0, rows: self.most_rows });
            let count = |batch: engine::Result<RecordBatch>| {
                cancel.check()?;
                batch.inspect(|batch| observer(Event::Advanced { files: 0, rows: batch.num_rows() as u64 }))
            };
            (self.start)(skipped.clone())?.map(count).collect()
        })?;
        skipped.warn(py)?;
        Ok(Self::of_batches(self.schema.clone(), batches))
    }

    fn __iter__(&self) -> PyResult<Batches> {
        let skipped = Arc::<Skipped>::default();
        let rows = (self.start)(skipped.clone()).map_err(to_exception)?;
        Ok(Batches { schema: self.schema.clone(), rows: Mutex::new(rows), skipped })
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema =
            FFI_ArrowSchema::try_from(&*self.schema).map_err(|cause| PyValueError::new_err(cause.to_string()))?;
        PyCapsule::new_with_value(py, schema, SCHEMA)
    }

    /// The interface lets a producer ignore the schema that is requested.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let caller = self.caller;
        let rows = (self.start)(Arc::default()).map_err(to_exception)?.map(move |batch| {
            check_signals(caller)?;
            batch.map_err(|error| ArrowError::ExternalError(error.to_string().into()))
        });
        let reader = RecordBatchIterator::new(rows, self.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
    }
}

/// Lets Ctrl-C stop a consumer that reads in a loop of its own.
///
/// Only the thread that asked for the stream takes the GIL. It may be holding that while it waits for other threads.
fn check_signals(caller: ThreadId) -> Result<(), ArrowError> {
    let is_interrupted =
        thread::current().id() == caller && Python::try_attach(|py| py.check_signals().is_err()) == Some(true);
    if is_interrupted { Err(ArrowError::ExternalError("the reading was interrupted".into())) } else { Ok(()) }
}

#[pymethods]
impl Batches {
    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&self, py: Python) -> PyResult<Option<Stream>> {
        let batch = py.detach(|| self.rows.lock().unwrap_or_else(PoisonError::into_inner).next());
        self.skipped.warn(py)?;
        let batch = batch.transpose().map_err(to_exception)?;
        Ok(batch.map(|batch| Stream::of_batches(self.schema.clone(), [batch].into())))
    }
}

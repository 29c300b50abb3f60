//! Runs work on other threads, while the calling one releases the GIL, shows the progress and waits for Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use cli::embed::Progress;
use engine::{Cancel, Observer};
use pyo3::prelude::*;

use crate::errors::to_exception;

const BETWEEN_CHECKS: Duration = Duration::from_millis(100);

/// Is called with the share of the work that is done, and with a line of text.
pub type ShowProgress = Option<Py<PyAny>>;

/// The work runs in a pool of its own, because Rayon's global one would have no threads after a fork.
pub fn run<T: Send>(
    py: Python,
    show: ShowProgress,
    work: impl FnOnce(Cancel, Observer) -> engine::Result<T> + Send,
) -> PyResult<T> {
    let cancel = Cancel::default();
    let progress = Progress::silent();
    let check = |py: Python| {
        py.check_signals()?;
        show.as_ref().map_or(Ok(()), |show| show.call1(py, progress.state()).map(drop))
    };

    py.detach(|| {
        let pool = rayon::ThreadPoolBuilder::new().build().map_err(|cause| to_exception(cause.into()))?;
        let (sender, receiver) = mpsc::channel();
        // The scope waits for work that is cancelled, so that nothing writes to an output after the call has ended.
        pool.in_place_scope(|scope| {
            let (own_cancel, progress) = (cancel.clone(), &progress);
            scope.spawn(move |_| drop(sender.send(work(own_cancel, &|event| progress.observe(event)))));
            loop {
                match receiver.recv_timeout(BETWEEN_CHECKS) {
                    Ok(outcome) => return outcome.map_err(to_exception),
                    Err(RecvTimeoutError::Timeout) => Python::attach(check).inspect_err(|_| cancel.cancel())?,
                    // The scope passes the panic on.
                    Err(RecvTimeoutError::Disconnected) => return Err(to_exception(engine::Error::Cancelled)),
                }
            }
        })
    })
}

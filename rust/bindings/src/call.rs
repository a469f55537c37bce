//! Calling the core: the GIL, Ctrl-C and errors, each handled once.

use std::cell::Cell;

use gramfield_core::{Error, Workers};
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyValueError};
use pyo3::prelude::*;

/// Work on fewer values than this keeps the GIL: taking it back can cost a whole time slice.
const BRIEF: usize = 1 << 15;

pub fn checked<T>(result: gramfield_core::Result<T>) -> PyResult<T> {
    result.map_err(|error| match error {
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        Error::Write(message) => PyOSError::new_err(message),
        error => PyValueError::new_err(error.to_string()),
    })
}

/// Runs `work` without the GIL, and stops it if a signal handler raises.
pub fn run<T: Send>(
    py: Python,
    threads: Option<usize>,
    work: impl FnOnce(&Workers) -> gramfield_core::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| {
        let raised = Cell::new(None);
        let should_stop = || {
            let signals = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
            signals.map_err(|error| raised.set(Some(error))).is_err()
        };
        let result = work(&Workers::new(threads).interruptible(&should_stop));
        raised.take().map_or_else(|| checked(result), Err)
    })
}

/// [`run`], for work that touches about `size` values and may be very brief.
pub fn run_sized<T: Send>(
    py: Python,
    size: usize,
    threads: Option<usize>,
    work: impl FnOnce(&Workers) -> gramfield_core::Result<T> + Send,
) -> PyResult<T> {
    if size < BRIEF { checked(work(&Workers::new(threads))) } else { run(py, threads, work) }
}

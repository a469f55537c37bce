//! Calling the core: the GIL, Ctrl-C, errors and panics, each handled once.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gramfield_core::{Error, Workers};
use pyo3::call::PyCallArgs;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError};
use pyo3::prelude::*;

/// Work on fewer values than this keeps the GIL: taking it back can cost a whole time slice.
const BRIEF: usize = 1 << 15;

/// The exception that `gramfield._base.errors.<maker>` makes of the arguments.
fn input_error(maker: &str, arguments: impl for<'py> PyCallArgs<'py>) -> PyErr {
    Python::attach(|py| {
        let errors = py.import("gramfield._base.errors");
        match errors.and_then(|errors| errors.call_method1(maker, arguments)) {
            Ok(exception) => PyErr::from_value(exception),
            Err(failure) => failure,
        }
    })
}

fn to_exception(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => input_error("InputError", (message,)),
        Error::BadOption { option, problem } => input_error("bad_option", (option, problem)),
        Error::BadValue { value, place, advice } => {
            input_error("bad_value", (value, advice, place.series, place.channel, place.position))
        }
        Error::Gap(place) => input_error("gap", (place.series, place.channel, place.position)),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}

/// PyO3 would raise its `PanicException`, which `except Exception` does not catch.
fn panic_to_exception(payload: Box<dyn Any + Send>) -> PyErr {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let literal = payload.downcast_ref::<&str>().copied();
    let cause = formatted.or(literal).unwrap_or("unknown cause");
    PyRuntimeError::new_err(format!(
        "gramfield's core failed ({cause}). This can happen when another thread changes an array \
         during the call; otherwise it is a bug in gramfield"
    ))
}

/// Turns the core's error into Python's.
pub fn checked<T>(result: gramfield_core::Result<T>) -> PyResult<T> {
    result.map_err(to_exception)
}

/// Runs brief `work` with the GIL held, and turns its error or its panic into an exception.
pub fn guarded<T>(work: impl FnOnce() -> gramfield_core::Result<T>) -> PyResult<T> {
    checked(catch_unwind(AssertUnwindSafe(work)).map_err(panic_to_exception)?)
}

/// Runs `work` without the GIL, and stops it if a signal handler raises.
pub fn run<T: Send>(
    py: Python,
    threads: Option<usize>,
    work: impl FnOnce(&Workers) -> gramfield_core::Result<T> + Send,
) -> PyResult<T> {
    let (outcome, raised) = py.detach(|| {
        let raised = Cell::new(None);
        let should_stop = || match Python::try_attach(|py| py.check_signals()) {
            Some(Err(exception)) => {
                raised.set(Some(exception));
                true
            }
            _ => false,
        };
        let workers = Workers::new(threads).interruptible(&should_stop);
        let outcome = catch_unwind(AssertUnwindSafe(|| work(&workers)));
        (outcome, raised.take())
    });
    match raised {
        Some(exception) => Err(exception),
        None => checked(outcome.map_err(panic_to_exception)?),
    }
}

/// [`run`], for work that touches about `size` values and may be very brief.
pub fn run_sized<T: Send>(
    py: Python,
    size: usize,
    threads: Option<usize>,
    work: impl FnOnce(&Workers) -> gramfield_core::Result<T> + Send,
) -> PyResult<T> {
    if size < BRIEF { guarded(|| work(&Workers::new(threads))) } else { run(py, threads, work) }
}

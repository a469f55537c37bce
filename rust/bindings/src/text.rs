//! Rows of delimited text.

use std::borrow::Cow;

use gramfield_core::text;
use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyTuple;

use crate::call::run;

#[pyclass(frozen, module = "gramfield._core")]
pub struct Dialect(text::Dialect);

#[pymethods]
impl Dialect {
    #[new]
    #[pyo3(signature = (delimiter, quote = '"', decimal_comma = false))]
    fn new(delimiter: char, quote: char, decimal_comma: bool) -> PyResult<Self> {
        if !(delimiter.is_ascii() && quote.is_ascii()) {
            return Err(PyValueError::new_err("the delimiter must be an ASCII character"));
        }
        Ok(Self(text::Dialect { delimiter: delimiter as u8, quote: quote as u8, decimal_comma }))
    }

    fn split<'a>(&self, row: &'a str) -> Vec<Cow<'a, str>> {
        let mut cells = Vec::new();
        self.0.split(row, &mut cells);
        cells
    }

    fn number(&self, cell: &str) -> Option<f64> {
        self.0.number(cell)
    }

    /// Returns the fields of `Cells`, in order.
    fn parse<'py>(
        &self,
        py: Python<'py>,
        rows: Vec<PyBackedStr>,
        text_columns: Vec<isize>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let rows: Vec<&str> = rows.iter().map(|row| &**row).collect();
        let cells = run(py, None, |workers| self.0.parse(&rows, &text_columns, workers))?;
        (
            cells.numbers.into_pyarray(py),
            cells.counts.into_pyarray(py),
            cells.texts,
            cells.unreadable,
        )
            .into_pyobject(py)
    }
}

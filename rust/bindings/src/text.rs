//! Rows of delimited text. A line is a row of its first byte, its end and its number.

use std::borrow::Cow;

use gramfield_core::text::{self, Columns, Table};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::read_flat;
use crate::call::{run, run_sized};

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// Returns the lines, flattened, and whether each is filled.
#[pyfunction]
pub fn find_lines<'py>(
    py: Python<'py>,
    text: &str,
    quoted: bool,
) -> PyResult<(Vector<'py, usize>, Vector<'py, bool>)> {
    let lines = run_sized(py, text.len(), None, |_| Ok(text::lines(text, quoted)))?;
    let places: Vec<_> =
        lines.iter().map(|line| [line.bytes.start, line.bytes.end, line.number]).collect();
    Ok((
        places.into_flattened().into_pyarray(py),
        PyArray1::from_iter(py, lines.iter().map(|line| line.is_filled)),
    ))
}

#[pyfunction]
pub fn line_texts<'a>(text: &'a str, lines: &Bound<PyAny>) -> PyResult<Vec<&'a str>> {
    let lines = read_flat::<usize>(lines)?;
    let texts = lines.as_slice()?.as_chunks().0.iter().map(|&[start, end, _]| text.get(start..end));
    texts.collect::<Option<_>>().ok_or_else(|| PyValueError::new_err("a line is outside the text"))
}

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
        self.0.split(row).collect()
    }

    fn number(&self, cell: &str) -> Option<f64> {
        self.0.number(cell)
    }

    /// Takes the fields of `Columns`, and returns those of `Table`, in order.
    fn parse<'py>(
        &self,
        text: &str,
        lines: &Bound<'py, PyAny>,
        columns: (Vec<usize>, bool, Vec<usize>),
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (py, rows) = (lines.py(), line_texts(text, lines)?);
        let columns = Columns { text: &columns.0, last_is_text: columns.1, skipped: &columns.2 };
        let Table { numbers, counts, codes, words, unreadable } =
            run(py, None, |workers| Table::parse(&rows, self.0, columns, workers))?;
        (
            numbers.into_pyarray(py),
            counts.into_pyarray(py),
            codes.into_pyarray(py),
            words,
            unreadable,
        )
            .into_pyobject(py)
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Dialect>()?;
    module.add_function(wrap_pyfunction!(find_lines, module)?)?;
    module.add_function(wrap_pyfunction!(line_texts, module)?)?;
    Ok(())
}

//! Rows of delimited text.

use gramfield_core::text::{self, ColumnKinds, Rows};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::write;
use crate::call::{guarded, run_sized};

/// The delimiter, the quote, and whether there is a decimal comma.
type Dialect = (u8, u8, bool);

fn rows(text: &str, skipped_lines: usize, dialect: Dialect) -> PyResult<Rows<'_>> {
    let (delimiter, quote, decimal_comma) = dialect;
    let dialect = text::Dialect { delimiter, quote, decimal_comma };
    guarded(|| Rows::new(text.as_bytes(), skipped_lines, dialect))
}

/// Returns the cells, with room to spare; the shapes of the rows, flattened; the words' bytes; and
/// the exact values of the large numbers.
#[pyfunction]
fn parse_rows<'py>(
    py: Python<'py>,
    text: &str,
    skipped_lines: usize,
    dialect: Dialect,
    date_columns: Vec<usize>,
    text_columns: Vec<usize>,
) -> PyResult<Bound<'py, PyTuple>> {
    let rows = rows(text, skipped_lines, dialect)?;
    let kinds = ColumnKinds { dates: &date_columns, texts: &text_columns };
    // NumPy asks for huge pages, which halves the time of the first write.
    let cells = py.import("numpy")?.call_method1("empty", (rows.most_cells(),))?;
    let mut borrowed = write::<f64>(&cells)?;
    let out = borrowed.as_slice_mut()?;
    let found = run_sized(py, text.len(), None, |workers| rows.parse(kinds, out, workers))?;
    let shapes = found.shapes.into_flattened().into_pyarray(py);
    let words = found.words.into_pyarray(py);
    (&cells, shapes, words, found.large_numbers.into_pyarray(py)).into_pyobject(py)
}

/// Returns the line on which each row starts.
#[pyfunction]
fn line_numbers<'py>(
    py: Python<'py>,
    text: &str,
    skipped_lines: usize,
    dialect: Dialect,
) -> PyResult<Bound<'py, PyAny>> {
    let rows = rows(text, skipped_lines, dialect)?;
    let numbers = run_sized(py, text.len(), None, |_| rows.line_numbers())?;
    Ok(numbers.into_pyarray(py).into_any())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(parse_rows, module)?)?;
    module.add_function(wrap_pyfunction!(line_numbers, module)?)?;
    Ok(())
}

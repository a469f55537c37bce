//! Delimited text as one array of cells.
//!
//! Libraries do the reading: `simd-csv` splits the rows, `fast-float2` parses numbers and
//! `speedate` parses ISO dates. This module runs them on several threads. Whatever they do not
//! take is a *word*, which the caller interprets.

mod blocks;
mod cells;

pub use blocks::{Cells, Rows};
pub use cells::{ColumnKinds, Dialect, RowShape};

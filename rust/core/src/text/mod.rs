//! Rows of delimited text as numbers. Finding out a file's layout is left to the caller.

mod cells;
mod lines;
mod table;

pub use cells::Dialect;
pub use lines::{Line, lines};
pub use table::{Columns, Table};

//! Cutting text into blocks of whole rows, for the threads to share.

use std::sync::PoisonError;

use memchr::{memchr, memchr_iter};

use super::cells::{CellParser, ColumnKinds, Dialect, RowShape, Words};
use crate::workers::memory::{self, TryGrow};
use crate::{Result, Workers};

/// A block takes about a quarter of a millisecond, so that threads finish together.
const BLOCK_BYTES: usize = 1 << 17;
/// Measured on tables of numbers.
const NANOSECONDS_PER_BYTE: usize = 2;

/// What [`Rows::parse`] found, beside the cells that it wrote.
pub struct Cells {
    /// The runs of rows that have the same shape.
    pub shapes: Vec<RowShape>,
    /// The words as they were written, each followed by a zero byte. Some may be repeated.
    pub words: Vec<u8>,
    /// The exact value of each cell that is at least 2⁵³ as a float, in the order of the cells.
    pub large_numbers: Vec<i64>,
}

struct Block<'a> {
    text: &'a [u8],
    most_cells: usize,
    is_one_column: bool,
    cells: usize,
    shapes: Vec<RowShape>,
    large_numbers: Vec<i64>,
}

/// The rows of a text.
pub struct Rows<'a> {
    dialect: Dialect,
    skipped_lines: usize,
    blocks: Vec<Block<'a>>,
}

impl<'a> Rows<'a> {
    /// Takes the rows that follow the first `skipped_lines` lines.
    pub fn new(text: &'a [u8], skipped_lines: usize, dialect: Dialect) -> Result<Self> {
        let mut rest = text;
        for _ in 0..skipped_lines {
            rest = &rest[after(b'\n', rest, 0)..];
        }
        let mut blocks = Vec::new();
        while !rest.is_empty() {
            let text;
            (text, rest) = rest.split_at(block_end(rest, dialect.quote));
            let is_unended = !text.ends_with(b"\n");
            let rows = count(b'\n', text) + usize::from(is_unended);
            let most_cells = rows + count(dialect.delimiter, text);
            let is_one_column = most_cells == rows && count(dialect.quote, text) == 0;
            blocks.try_push(Block {
                text,
                most_cells,
                is_one_column,
                cells: 0,
                shapes: Vec::new(),
                large_numbers: Vec::new(),
            })?;
        }
        Ok(Rows { dialect, skipped_lines, blocks })
    }

    /// The room that [`Rows::parse`] needs.
    pub fn most_cells(&self) -> usize {
        self.blocks.iter().map(|block| block.most_cells).sum()
    }

    /// Writes the cells at the start of `out`, row after row.
    pub fn parse(
        mut self,
        kinds: ColumnKinds,
        out: &mut [f64],
        workers: &Workers,
    ) -> Result<Cells> {
        let dialect = self.dialect;
        let kinds = kinds.by_column()?;
        let words = Words::default();
        let bytes: usize = self.blocks.iter().map(|block| block.text.len()).sum();
        let mut unclaimed = &mut *out;
        let tasks = self.blocks.iter_mut().map(|block| {
            let part = unclaimed.split_off_mut(..block.most_cells).unwrap_or_default();
            (block, part)
        });
        workers.run(NANOSECONDS_PER_BYTE * bytes, tasks, |(), (block, part), _| {
            let mut parser = CellParser::new(dialect, &kinds, &words);
            block.parse(dialect, &mut parser, part)?;
            block.large_numbers = parser.large_numbers;
            Ok(())
        })?;

        // Blank lines and quoted delimiters leave a block with room to spare, which is closed up.
        let mut start = 0;
        let mut used = 0;
        let mut shapes = Vec::new();
        let mut large_numbers = Vec::new();
        for block in self.blocks {
            if start > used {
                out.copy_within(start..start + block.cells, used);
            }
            start += block.most_cells;
            used += block.cells;
            for shape in block.shapes {
                add_rows(&mut shapes, shape)?;
            }
            large_numbers.try_extend(block.large_numbers)?;
        }
        let (words, _) = words.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Cells { shapes, words, large_numbers })
    }

    /// The line on which each row starts, counting from 1.
    pub fn line_numbers(&self) -> Result<Vec<usize>> {
        let mut numbers = Vec::new();
        let mut line = self.skipped_lines + 1;
        for block in &self.blocks {
            let mut reader = self.dialect.reader(block.text);
            let mut start = 0;
            while let Ok(Some(row)) = reader.read_byte_record() {
                let empty_lines = block.text[start..].iter().take_while(|&&b| b == b'\n').count();
                line += empty_lines;
                if !self.dialect.is_blank(&row) {
                    numbers.try_push(line)?;
                }
                line += count(b'\n', row.as_slice()) + 1;
                start = block.text.len().min(start + empty_lines + row.as_slice().len() + 1);
            }
            line += count(b'\n', &block.text[start..]);
        }
        Ok(numbers)
    }
}

impl Block<'_> {
    fn parse(&mut self, dialect: Dialect, parser: &mut CellParser, out: &mut [f64]) -> Result<()> {
        if self.is_one_column {
            // With nothing to split, the reader's cost for each row would be most of the time.
            for line in self.text.split(|&byte| byte == b'\n') {
                if !line.trim_ascii().is_empty() {
                    self.add(parser.parse_row([line].into_iter(), &mut out[self.cells..])?)?;
                }
            }
            return Ok(());
        }
        if self.text.len() > 2 * BLOCK_BYTES {
            // The splitter keeps a row and its cells' places, and aborts if it cannot. Each of
            // its buffers may double, and its first row is copied twice more.
            memory::with_capacity::<u8>(4 * (self.text.len() + 16 * self.most_cells))?;
        }
        let mut reader = dialect.reader(self.text);
        // Reading from memory, with rows of any length allowed, cannot fail.
        while let Ok(Some(row)) = reader.read_byte_record() {
            if !dialect.is_blank(&row) {
                self.add(parser.parse_row(row.iter(), &mut out[self.cells..])?)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, shape: RowShape) -> Result<()> {
        self.cells += shape[0];
        add_rows(&mut self.shapes, shape)
    }
}

#[inline]
fn add_rows(shapes: &mut Vec<RowShape>, [cells, filled, rows]: RowShape) -> Result<()> {
    match shapes.last_mut() {
        Some(last) if last[0] == cells && last[1] == filled => last[2] += rows,
        _ => shapes.try_push([cells, filled, rows])?,
    }
    Ok(())
}

/// The end of the first line past [`BLOCK_BYTES`] that is not inside quotes.
fn block_end(text: &[u8], quote: u8) -> usize {
    let mut end = after(b'\n', text, BLOCK_BYTES.min(text.len()));
    let mut quotes = count(quote, &text[..end]);
    while quotes % 2 == 1 && end < text.len() {
        let next = after(b'\n', text, end);
        quotes += count(quote, &text[end..next]);
        end = next;
    }
    end
}

/// The position after the first `byte` from `start` on, or else the end.
fn after(byte: u8, text: &[u8], start: usize) -> usize {
    memchr(byte, &text[start..]).map_or(text.len(), |offset| start + offset + 1)
}

fn count(byte: u8, text: &[u8]) -> usize {
    memchr_iter(byte, text).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CSV: Dialect = Dialect { delimiter: b',', quote: b'"', decimal_comma: false };

    /// Returns each row's cells: a number as Rust prints it, and a word as it was written.
    fn read(text: &str) -> Result<Vec<Vec<String>>> {
        let rows = Rows::new(text.as_bytes(), 0, CSV)?;
        let mut out = vec![0.0; rows.most_cells()];
        let kinds = ColumnKinds { dates: &[], texts: &[] };
        let found = rows.parse(kinds, &mut out, &Workers::default())?;
        let words = String::from_utf8_lossy(&found.words);
        let words: Vec<_> = words.split('\0').collect();
        let mut cells = out.iter().map(|cell| match cell.is_nan() {
            true => words[cell.to_bits() as u32 as usize].to_string(),
            false => cell.to_string(),
        });
        let lengths = found.shapes.iter().flat_map(|&[count, _, rows]| vec![count; rows]);
        Ok(lengths.map(|length| cells.by_ref().take(length).collect()).collect())
    }

    /// The rows are repeated until they fill several blocks, with a blank line after each.
    fn check_rows_come_back(rows: Vec<Vec<String>>) -> Result<()> {
        let once: String = rows.iter().map(|row| row.join(",") + "\n\n").collect();
        let repeats = 1 + 2 * BLOCK_BYTES / once.len();
        let text = once.repeat(repeats);
        assert!(read(&text)? == vec![rows.clone(); repeats].concat());
        let lines = Rows::new(text.as_bytes(), 0, CSV)?.line_numbers()?;
        let breaks_in_last = rows[rows.len() - 1].concat().matches('\n').count();
        assert_eq!(lines.last(), Some(&(text.lines().count() - 1 - breaks_in_last)));
        Ok(())
    }

    fn rows() -> impl Strategy<Value = Vec<Vec<String>>> {
        let cell = "-?[1-9]\\.[0-9]{0,5}[1-9]|x[a-z]|007|\"[a,\n]{1,4}\"";
        prop::collection::vec(prop::collection::vec(cell, 1..5), 1..5)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, ..crate::testing::seeded() })]
        #[test]
        fn rows_come_back(rows in rows()) {
            check_rows_come_back(rows)?;
        }
    }
}

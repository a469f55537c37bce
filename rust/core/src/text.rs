//! Rows of delimited text as numbers. Finding out a file's layout is left to the caller.

use std::borrow::Cow;

use crate::{Result, Workers};

/// Rows are parsed in tasks of about this many bytes.
const TASK_BYTES: usize = 1 << 16;

/// Ways to write that a value is missing, in any letter case. `nan` parses as a number.
const GAPS: [&str; 9] = ["", "?", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"];

/// How cells are written.
#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    /// The ASCII character between cells. A space stands for any run of white space.
    pub delimiter: u8,
    /// The ASCII character around cells that hold a delimiter. It is doubled to stand for itself.
    pub quote: u8,
    /// Whether a comma, and not a point, starts the fraction.
    pub decimal_comma: bool,
}

/// The cells of some rows.
#[derive(Debug, Default, PartialEq)]
pub struct Cells<'a> {
    /// The numbers of every row, one row after another. Gaps are NaN.
    pub numbers: Vec<f64>,
    /// How many numbers each row has.
    pub counts: Vec<usize>,
    /// For each row, its cells in the text columns; `None` where the row is too short.
    pub texts: Vec<Option<Cow<'a, str>>>,
    /// The row and column of the first cell that is not a number. Nothing after it is parsed.
    pub unreadable: Option<(usize, usize)>,
}

impl Dialect {
    /// Cuts a row into its cells, without their quotes and the white space around them.
    pub fn split<'a>(&self, row: &'a str, cells: &mut Vec<Cow<'a, str>>) {
        cells.clear();
        let is_spaced = self.delimiter == b' ';
        let is_delimiter = |byte: u8| byte == self.delimiter || (is_spaced && byte == b'\t');
        let mut rest = if is_spaced { row.trim() } else { row };
        loop {
            let start = rest
                .bytes()
                .take_while(|&byte| byte == b' ' || (is_spaced && byte == b'\t'))
                .count();
            rest = &rest[start..];
            let closed = self.closing_quote(rest.as_bytes());
            let from = closed.unwrap_or(0);
            let end = rest.as_bytes()[from..]
                .iter()
                .position(|&byte| is_delimiter(byte))
                .map(|end| from + end);
            let cell = trim(&rest[..end.unwrap_or(rest.len())]);
            cells.push(match closed {
                Some(last) if last + 1 == cell.len() => self.unescape(cell[1..last].trim()),
                _ => cell.into(),
            });
            match end {
                Some(end) => rest = &rest[end + 1..],
                None => return,
            }
        }
    }

    /// Where the quote that opens `text` is closed.
    fn closing_quote(&self, text: &[u8]) -> Option<usize> {
        (text.first() == Some(&self.quote)).then_some(())?;
        let mut from = 1;
        loop {
            let next = from + text[from..].iter().position(|&byte| byte == self.quote)?;
            if text.get(next + 1) != Some(&self.quote) {
                return Some(next);
            }
            from = next + 2;
        }
    }

    fn unescape<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let quote = char::from(self.quote);
        match text.contains(quote) {
            true => text.replace(&format!("{quote}{quote}"), &quote.to_string()).into(),
            false => text.into(),
        }
    }

    /// The value of a cell, NaN for a gap, or `None` if it is text.
    ///
    /// ```
    /// let dialect = gramfield_core::text::Dialect { delimiter: b';', quote: b'"', decimal_comma: true };
    /// assert_eq!(["-1,5", "1.500", "x"].map(|cell| dialect.number(cell)), [Some(-1.5), None, None]);
    /// ```
    pub fn number(&self, cell: &str) -> Option<f64> {
        let plain = if self.decimal_comma { None } else { cell.parse().ok() };
        plain.or_else(|| {
            if GAPS.iter().any(|gap| cell.eq_ignore_ascii_case(gap)) {
                return Some(f64::NAN);
            }
            let respell = |symbol| match symbol {
                '−' => '-',
                ',' if self.decimal_comma => '.',
                '.' if self.decimal_comma => ',',
                other => other,
            };
            cell.chars().map(respell).collect::<String>().parse().ok()
        })
    }

    /// Parses `rows`. Cells in `text_columns`, which count from the end if negative, stay text.
    pub fn parse<'a>(
        &self,
        rows: &[&'a str],
        text_columns: &[isize],
        workers: &Workers,
    ) -> Result<Cells<'a>> {
        let bytes: usize = rows.iter().map(|row| row.len() + 1).sum();
        let rows_each = (TASK_BYTES * rows.len()).div_ceil(bytes.max(1)).max(1);
        let mut parts = Vec::new();
        parts.resize_with(rows.len().div_ceil(rows_each), Cells::default);
        workers.run(
            3 * bytes,
            parts.iter_mut().zip(rows.chunks(rows_each)),
            |(), (part, rows), _| {
                *part = self.parse_part(rows, text_columns);
                Ok(())
            },
        )?;
        let mut all = Cells::default();
        all.numbers.reserve_exact(parts.iter().map(|part| part.numbers.len()).sum());
        for mut part in parts {
            if let Some((row, column)) = part.unreadable {
                all.unreadable = Some((all.counts.len() + row, column));
                break;
            }
            all.numbers.append(&mut part.numbers);
            all.counts.append(&mut part.counts);
            all.texts.append(&mut part.texts);
        }
        Ok(all)
    }

    fn parse_part<'a>(&self, rows: &[&'a str], text_columns: &[isize]) -> Cells<'a> {
        let (mut part, mut cells, mut is_text) = (Cells::default(), Vec::new(), Vec::new());
        for (row, text) in rows.iter().enumerate() {
            self.split(text, &mut cells);
            is_text.clear();
            is_text.resize(cells.len(), false);
            for &column in text_columns {
                let column =
                    usize::try_from(column).ok().or(cells.len().checked_add_signed(column));
                let column = column.filter(|&column| column < cells.len());
                part.texts.push(column.map(|column| cells[column].clone()));
                column.into_iter().for_each(|column| is_text[column] = true);
            }
            let before = part.numbers.len();
            for (column, cell) in cells.iter().enumerate().filter(|&(column, _)| !is_text[column]) {
                let Some(number) = self.number(cell) else {
                    return Cells { unreadable: Some((row, column)), ..Cells::default() };
                };
                part.numbers.push(number);
            }
            part.counts.push(part.numbers.len() - before);
        }
        part
    }
}

/// [`str::trim`], without its cost for the usual cell that needs none.
fn trim(cell: &str) -> &str {
    match cell.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => cell,
        _ => cell.trim(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CSV: Dialect = Dialect { delimiter: b',', quote: b'"', decimal_comma: false };

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn quoted_cells_come_back(cells in prop::collection::vec("([a\",é]|a a)*", 1..6)) {
            let quoted: Vec<_> = cells.iter().map(|cell| format!(" \"{}\"", cell.replace('"', "\"\""))).collect();
            let (row, mut found) = (quoted.join(","), Vec::new());
            CSV.split(&row, &mut found);
            prop_assert_eq!(found, cells);
        }

        #[test]
        fn any_text_is_parsed_or_refused(row in "[-−1.,e\" \t\u{a0}é]{0,12}", delimiter in prop::sample::select(&b", \t"[..])) {
            let cells = Dialect { delimiter, ..CSV }.parse(&[&row], &[-2], &Workers::default())?;
            prop_assert!(cells.unreadable.is_some() || cells.counts == [cells.numbers.len()]);
        }
    }
}

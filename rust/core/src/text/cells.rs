//! The cells of one row.

use std::borrow::Cow;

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

impl Dialect {
    /// The cells of a row, without their quotes and the white space around them.
    pub fn split(self, row: &str) -> impl Iterator<Item = Cow<'_, str>> {
        let mut rest = Some(self.start(row));
        std::iter::from_fn(move || {
            let cell;
            (cell, rest) = self.first_cell(rest?);
            Some(cell)
        })
    }

    pub(super) fn start<'a>(&self, row: &'a str) -> &'a str {
        if self.delimiter == b' ' { row.trim() } else { row }
    }

    #[inline]
    fn is_delimiter(&self, byte: u8) -> bool {
        byte == self.delimiter || (self.delimiter == b' ' && byte == b'\t')
    }

    #[inline]
    fn after_spaces<'a>(&self, text: &'a str) -> &'a str {
        let is_space = |&byte: &u8| byte == b' ' || (self.delimiter == b' ' && byte == b'\t');
        &text[text.bytes().take_while(is_space).count()..]
    }

    /// The first cell of `text`, and whatever follows its delimiter.
    pub(super) fn first_cell<'a>(&self, text: &'a str) -> (Cow<'a, str>, Option<&'a str>) {
        let text = self.after_spaces(text);
        let closed = self.closing_quote(text.as_bytes());
        let from = closed.unwrap_or(0);
        let end = text.as_bytes()[from..]
            .iter()
            .position(|&byte| self.is_delimiter(byte))
            .map(|end| from + end);
        let cell = trim(&text[..end.unwrap_or(text.len())]);
        let cell = match closed {
            Some(last) if last + 1 == cell.len() => self.unescape(cell[1..last].trim()),
            _ => cell.into(),
        };
        (cell, end.map(|end| &text[end + 1..]))
    }

    /// [`Dialect::first_cell`] and [`Dialect::number`] in one pass, for the usual cell.
    #[inline]
    pub(super) fn plain_number<'a>(&self, text: &'a str) -> Option<(f64, Option<&'a str>)> {
        let text = self.after_spaces(text);
        let (number, end) =
            fast_float2::parse_partial(text).ok().filter(|_| !self.decimal_comma)?;
        match text.as_bytes().get(end) {
            None => Some((number, None)),
            Some(&byte) => self.is_delimiter(byte).then(|| (number, Some(&text[end + 1..]))),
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
            let row = quoted.join(",");
            prop_assert_eq!(CSV.split(&row).collect::<Vec<_>>(), cells);
        }
    }
}

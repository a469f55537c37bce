//! Parsing many rows.

use std::borrow::Cow;
use std::collections::HashMap;

use super::Dialect;
use crate::{Result, Workers};

/// Rows are parsed in tasks of about this many bytes.
const TASK_BYTES: usize = 1 << 16;

/// The columns that are not numbers, counted from 0.
#[derive(Debug, Clone, Copy, Default)]
pub struct Columns<'a> {
    /// Those that are kept as text.
    pub text: &'a [usize],
    /// Whether each row's last cell that is not empty is kept as text too, after those.
    pub last_is_text: bool,
    /// Those that are passed over.
    pub skipped: &'a [usize],
}

/// The cells of some rows.
#[derive(Debug, Default, PartialEq)]
pub struct Table<'a> {
    /// The numbers of every row, one row after another. Gaps are NaN.
    pub numbers: Vec<f64>,
    /// How many numbers each row has.
    pub counts: Vec<usize>,
    /// Each row's text cells, as positions in `words`. A row that is too short has empty ones.
    pub codes: Vec<usize>,
    /// The distinct text cells, in the order of their first appearance.
    pub words: Vec<Cow<'a, str>>,
    /// The row and column of the first cell that is not a number. The rest is then incomplete.
    pub unreadable: Option<(usize, usize)>,
}

#[derive(Clone, Copy)]
enum Role {
    Number,
    Text(usize),
    Skipped,
}

impl<'a> Table<'a> {
    /// Parses `rows`, which may differ in length.
    pub fn parse(
        rows: &[&'a str],
        dialect: Dialect,
        columns: Columns,
        workers: &Workers,
    ) -> Result<Table<'a>> {
        let width = columns.text.iter().chain(columns.skipped).max().map_or(0, |last| last + 1);
        let mut roles = vec![Role::Number; width];
        columns.skipped.iter().for_each(|&column| roles[column] = Role::Skipped);
        (0..).zip(columns.text).for_each(|(slot, &column)| roles[column] = Role::Text(slot));

        let bytes: usize = rows.iter().map(|row| row.len() + 1).sum();
        let rows_each = (TASK_BYTES * rows.len()).div_ceil(bytes.max(1)).max(1);
        let mut parts = Vec::new();
        parts.resize_with(rows.len().div_ceil(rows_each), Table::default);
        workers.run(
            2 * bytes,
            parts.iter_mut().zip(rows.chunks(rows_each)),
            |(), (part, rows), _| {
                let (mut known, mut texts) = (HashMap::new(), Vec::new());
                for (index, row) in rows.iter().enumerate() {
                    texts.resize(
                        columns.text.len() + usize::from(columns.last_is_text),
                        Cow::Borrowed(""),
                    );
                    if let Err(column) =
                        part.push_row(row, dialect, &roles, columns.last_is_text, &mut texts)
                    {
                        part.unreadable = Some((index, column));
                        break;
                    }
                    let width = texts.len();
                    for text in texts.drain(..) {
                        // Labels come in runs, so the row above usually has the code.
                        let above =
                            part.codes.len().checked_sub(width).map(|above| part.codes[above]);
                        let code = above.filter(|&code| part.words[code] == text);
                        let code = code.unwrap_or_else(|| part.code_of(text, &mut known));
                        part.codes.push(code);
                    }
                }
                Ok(())
            },
        )?;

        let (mut all, mut known) = (Table::default(), HashMap::new());
        all.numbers.reserve_exact(parts.iter().map(|part| part.numbers.len()).sum());
        for part in parts {
            if let Some((row, column)) = part.unreadable {
                all.unreadable = Some((all.counts.len() + row, column));
                break;
            }
            let codes: Vec<_> =
                part.words.into_iter().map(|word| all.code_of(word, &mut known)).collect();
            all.codes.extend(part.codes.iter().map(|&code| codes[code]));
            all.numbers.extend(part.numbers);
            all.counts.extend(part.counts);
        }
        Ok(all)
    }

    fn code_of(&mut self, word: Cow<'a, str>, known: &mut HashMap<Cow<'a, str>, usize>) -> usize {
        *known.entry(word).or_insert_with_key(|word| {
            self.words.push(word.clone());
            self.words.len() - 1
        })
    }

    /// Takes a row's numbers and fills in its `texts`, or returns the column of a bad cell.
    fn push_row(
        &mut self,
        row: &'a str,
        dialect: Dialect,
        roles: &[Role],
        last_is_text: bool,
        texts: &mut [Cow<'a, str>],
    ) -> std::result::Result<(), usize> {
        let is_padding = |symbol| symbol == char::from(dialect.delimiter) || symbol == ' ';
        let mut rest =
            Some(dialect.start(if last_is_text { row.trim_end_matches(is_padding) } else { row }));
        let (before, mut column) = (self.numbers.len(), 0);
        while let Some(text) = rest {
            let role = roles.get(column).copied().unwrap_or(Role::Number);
            if let Role::Number = role
                && let Some((number, after)) = dialect.plain_number(text)
                && (after.is_some() || !last_is_text)
            {
                self.numbers.push(number);
                rest = after;
            } else {
                let cell;
                (cell, rest) = dialect.first_cell(text);
                match role {
                    _ if last_is_text && rest.is_none() => texts[texts.len() - 1] = cell,
                    Role::Number => self.numbers.push(dialect.number(&cell).ok_or(column)?),
                    Role::Text(slot) => texts[slot] = cell,
                    Role::Skipped => {}
                }
            }
            column += 1;
        }
        self.counts.push(self.numbers.len() - before);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn the_quick_path_agrees_with_splitting(
            row in "(-|−|1|0|\\.|,|e|\"| |\t|\u{a0}|é|inf|nan){0,12}",
            delimiter in prop::sample::select(&b", \t"[..]),
            decimal_comma: bool,
        ) {
            let dialect = Dialect { delimiter, quote: b'"', decimal_comma };
            let table = Table::parse(&[&row], dialect, Columns::default(), &Workers::default())?;
            let expected: Option<Vec<_>> = dialect.split(&row).map(|cell| dialect.number(&cell)).collect();
            let found = table.unreadable.is_none().then_some(table.numbers);
            prop_assert_eq!(format!("{found:?}"), format!("{expected:?}"));
        }
    }
}

//! The cells of one row.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use simd_csv::{ZeroCopyByteRecord, ZeroCopyReader, ZeroCopyReaderBuilder};
use speedate::{Date, DateTime};

use crate::Result;
use crate::workers::memory::{TryGrow, filled};

/// A word is stored as this NaN, with the word's position in its low bits.
const QUIET_NAN: u64 = 0x7ff8 << 48;

/// From 2⁵³ on, a float rounds whole numbers, such as the nanoseconds since 1970.
const LEAST_ROUNDED: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// A thread remembers so many words of up to this length, which bounds the memory that it takes
/// without a check. Any other word is listed again each time that it occurs.
const MOST_KNOWN_WORDS: usize = 1 << 10;
const LONGEST_CELL: usize = 400;

/// The splitter copies a row that straddles two reads, so they should be longer than most rows.
const READ_BYTES: usize = 1 << 15;

/// How cells are written. Lines end with a line feed.
#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    /// The character between cells. A space stands for any run of spaces.
    pub delimiter: u8,
    /// The character around cells that hold a delimiter, or 0 for none.
    pub quote: u8,
    /// Whether a comma, and not a point, starts the fraction.
    pub decimal_comma: bool,
}

/// The few columns whose cells are not tried as numbers.
#[derive(Debug, Clone, Copy)]
pub struct ColumnKinds<'a> {
    /// Those of ISO dates, which are stored as microseconds since 1970, in UTC.
    pub dates: &'a [usize],
    /// Those in which every cell is a word.
    pub texts: &'a [usize],
}

/// How the cells of a column are parsed.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Number,
    Date,
    Text,
}

impl ColumnKinds<'_> {
    /// The kind of each column, up to the last that does not hold numbers.
    pub(super) fn by_column(self) -> Result<Vec<Kind>> {
        let count = self.dates.iter().chain(self.texts).max().map_or(0, |last| last + 1);
        let mut kinds = filled(Kind::Number, count)?;
        for &column in self.dates {
            kinds[column] = Kind::Date;
        }
        for &column in self.texts {
            kinds[column] = Kind::Text;
        }
        Ok(kinds)
    }
}

/// A run of rows: the cells in each, how many up to the last that is not empty, and the rows.
pub type RowShape = [usize; 3];

/// The words of all blocks, each followed by a zero byte, and how many there are.
pub(super) type Words = Mutex<(Vec<u8>, u64)>;

impl Dialect {
    pub(super) fn reader(self, text: &[u8]) -> ZeroCopyReader<&[u8]> {
        ZeroCopyReaderBuilder::new()
            .delimiter(self.delimiter)
            .quote(self.quote)
            .buffer_capacity(READ_BYTES)
            .has_headers(false)
            .flexible(true)
            .from_reader(text)
    }

    /// A line of tabs is a row of empty cells where tabs delimit, and otherwise no row at all.
    pub(super) fn is_blank(self, row: &ZeroCopyByteRecord) -> bool {
        (row.len() == 1 || self.delimiter == b' ') && row.as_slice().trim_ascii().is_empty()
    }
}

/// Turns the cells of one block into floats.
pub(super) struct CellParser<'a> {
    dialect: Dialect,
    kinds: &'a [Kind],
    words: &'a Words,
    known_words: HashMap<Vec<u8>, f64>,
    last_word: Vec<u8>,
    last_stored: Option<f64>,
    respelt: Vec<u8>,
    /// The exact value of each cell from [`LEAST_ROUNDED`] on.
    pub large_numbers: Vec<i64>,
}

impl<'a> CellParser<'a> {
    pub fn new(dialect: Dialect, kinds: &'a [Kind], words: &'a Words) -> Self {
        CellParser {
            dialect,
            kinds,
            words,
            known_words: HashMap::new(),
            last_word: Vec::new(),
            last_stored: None,
            respelt: Vec::new(),
            large_numbers: Vec::new(),
        }
    }

    /// Writes a row's cells at the start of `out`, and returns its shape.
    #[inline]
    pub fn parse_row<'c>(
        &mut self,
        cells: impl Iterator<Item = &'c [u8]>,
        out: &mut [f64],
    ) -> Result<RowShape> {
        let mut count = 0;
        let mut filled = 0;
        for cell in cells {
            let cell = cell.trim_ascii();
            if cell.is_empty() && self.dialect.delimiter == b' ' {
                continue;
            }
            let content = self.without_quotes(cell);
            let value = match self.kinds.get(count).unwrap_or(&Kind::Number) {
                Kind::Number => self.number(content),
                Kind::Date => microseconds(content),
                Kind::Text => None,
            };
            out[count] = match value {
                Some(value) => value,
                None => self.word(cell)?,
            };
            if out[count] >= LEAST_ROUNDED {
                self.large_numbers.try_push(integer(content).unwrap_or(out[count] as i64))?;
            }
            count += 1;
            if !content.is_empty() {
                filled = count;
            }
        }
        Ok([count, filled, 1])
    }

    #[inline]
    fn without_quotes<'c>(&self, cell: &'c [u8]) -> &'c [u8] {
        match cell {
            [first, inner @ .., last] if *first == self.dialect.quote && first == last => inner,
            _ => cell,
        }
    }

    /// `007` and `NaN` are left as words, since a label must keep such a spelling.
    #[inline(always)]
    fn number<'c>(&'c mut self, mut cell: &'c [u8]) -> Option<f64> {
        if matches!(cell, [b'0', b'0'..=b'9', ..]) {
            return None;
        }
        if self.dialect.decimal_comma && cell.len() <= LONGEST_CELL {
            self.respelt.clear();
            self.respelt.extend(cell.iter().copied().map(swap_marks));
            cell = &self.respelt;
        }
        fast_float2::parse(cell).ok().filter(|number: &f64| !number.is_nan())
    }

    /// Labels come in runs, so the last word is usually the next, and needs no hashing.
    fn word(&mut self, cell: &[u8]) -> Result<f64> {
        if cell.len() > LONGEST_CELL {
            return self.new_word(cell);
        }
        if let Some(stored) = self.last_stored.filter(|_| self.last_word == cell) {
            return Ok(stored);
        }
        let stored = match self.known_words.get(cell) {
            Some(&known) => known,
            None => self.new_word(cell)?,
        };
        cell.clone_into(&mut self.last_word);
        self.last_stored = Some(stored);
        Ok(stored)
    }

    fn new_word(&mut self, cell: &[u8]) -> Result<f64> {
        let (text, count) = &mut *self.words.lock().unwrap_or_else(PoisonError::into_inner);
        text.try_extend(cell.iter().copied().chain([0]))?;
        let stored = f64::from_bits(QUIET_NAN | *count);
        *count += 1;
        if cell.len() <= LONGEST_CELL && self.known_words.len() < MOST_KNOWN_WORDS {
            self.known_words.insert(cell.to_vec(), stored);
        }
        Ok(stored)
    }
}

fn integer(cell: &[u8]) -> Option<i64> {
    std::str::from_utf8(cell).ok()?.parse().ok()
}

fn swap_marks(byte: u8) -> u8 {
    match byte {
        b',' => b'.',
        b'.' => b',',
        other => other,
    }
}

/// A float holds every microsecond from the year 1685 to 2255, and whole seconds far beyond.
fn microseconds(cell: &[u8]) -> Option<f64> {
    let (seconds, fraction) = match DateTime::parse_bytes_rfc3339(cell) {
        Ok(moment) => (moment.timestamp_tz(), moment.time.microsecond),
        Err(_) => (Date::parse_bytes_rfc3339(cell).ok()?.timestamp(), 0),
    };
    Some((seconds * 1_000_000 + i64::from(fraction)) as f64)
}

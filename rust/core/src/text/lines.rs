//! Cutting text into lines.

use memchr::{memchr, memchr_iter, memchr2, memrchr};

/// A line that is not blank.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// Its bytes, without the line break.
    pub bytes: std::ops::Range<usize>,
    /// Its number, from 1.
    pub number: usize,
    /// Whether it holds anything but delimiters, quotes and white space.
    pub is_filled: bool,
}

/// Returns the lines that are not blank, under any line ending. With `quoted`, a line break
/// inside a cell's double quotes does not end the line.
///
/// ```
/// let lines = gramfield_core::text::lines("a\r\n\r\n\"b\nc\",d\r,,", true);
/// let found: Vec<_> = lines.into_iter().map(|line| (line.bytes, line.number, line.is_filled)).collect();
/// assert_eq!(found, [(0..1, 1, true), (5..12, 3, true), (13..15, 5, false)]);
/// ```
pub fn lines(text: &str, quoted: bool) -> Vec<Line> {
    let bytes = text.as_bytes();
    let last_quote = memrchr(b'"', bytes).filter(|_| quoted).unwrap_or(0);
    let line_end =
        |from: usize| memchr2(b'\n', b'\r', &bytes[from..]).map_or(bytes.len(), |end| from + end);
    let (mut lines, mut start, mut number) = (Vec::new(), 0, 1);
    while start < bytes.len() {
        let (mut end, first_number) = (line_end(start), number);
        let mut from = start;
        while end < last_quote && opens_cell(&bytes[from..end], from > start) {
            let closing = end + memchr(b'"', &bytes[end..]).unwrap_or(0);
            number += memchr_iter(b'\n', &bytes[end..closing]).count();
            (from, end) = (closing, line_end(closing));
        }
        let content = text[start..end].trim_start_matches(is_space);
        if !content.is_empty() {
            let is_filled = content
                .contains(|symbol| !(is_space(symbol) || matches!(symbol, ',' | ';' | '|' | '"')));
            lines.push(Line { bytes: start..end, number: first_number, is_filled });
        }
        (start, number) = (end + 1 + usize::from(bytes[end..].starts_with(b"\r\n")), number + 1);
    }
    lines
}

/// Old Windows programs end a file with 0x1a.
fn is_space(symbol: char) -> bool {
    symbol.is_whitespace() || symbol == '\x1a'
}

/// Whether a stretch of a line ends inside quotes. A quote in the middle of a cell, as in `5"`,
/// opens nothing.
fn opens_cell(stretch: &[u8], mut is_open: bool) -> bool {
    for quote in memchr_iter(b'"', stretch) {
        let before = stretch[..quote].iter().rfind(|&&byte| byte != b' ');
        is_open = !is_open && before.is_none_or(|byte| b",;|\t\"".contains(byte));
    }
    is_open
}

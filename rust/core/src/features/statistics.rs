//! The one table of what is kept of a filter's responses over time.

use super::band::{FIELDS, FILTERS};

/// The parts of equal duration in which a filter's time on is also counted.
pub(super) const QUARTERS: usize = 4;

/// A feature of one filter, which is *on* where its response exceeds its bias.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Statistic {
    /// The share of time on.
    On,
    /// The share of time on within one quarter of the series.
    OnInQuarter(usize),
    /// The greatest excess of the response over the bias.
    Peak,
    /// The root of the mean excess, which is 0 where the filter is off.
    Excess,
    /// The root of the share of time in the longest stretch on.
    LongestStretch,
    /// The root of the number of stretches on, for each time.
    Stretches,
    /// The share of time in which it beats its seven rivals, the filters a multiple of four away.
    Wins,
}

/// The statistics in the order of the features, each with its name and with what it counts for
/// once it is standardised. The squared weights of the four quarters add up to one.
pub const STATISTICS: [(Statistic, &str, f64); 10] = [
    (Statistic::On, "on", 1.0),
    (Statistic::OnInQuarter(0), "on_quarter1", 0.5),
    (Statistic::OnInQuarter(1), "on_quarter2", 0.5),
    (Statistic::OnInQuarter(2), "on_quarter3", 0.5),
    (Statistic::OnInQuarter(3), "on_quarter4", 0.5),
    (Statistic::Peak, "peak", 1.0),
    (Statistic::Excess, "excess", 1.0),
    (Statistic::LongestStretch, "longest_stretch", 1.0),
    (Statistic::Stretches, "stretches", 1.0),
    (Statistic::Wins, "wins", 1.0),
];

/// The features of one field of a band, of shape (statistics, filters).
pub(super) const FIELD_FEATURES: usize = STATISTICS.len() * FILTERS;

/// The features of one band, of shape (fields, statistics, filters).
pub(super) const BAND_FEATURES: usize = FIELDS * FIELD_FEATURES;

/// The indices, among `total` times, that lie in one quarter. A short series has empty quarters.
#[inline(always)]
pub(super) fn quarter_range(quarter: usize, total: usize) -> std::ops::Range<usize> {
    quarter * total / QUARTERS..(quarter + 1) * total / QUARTERS
}

/// The part of a strip of `count` times, from the one at `index`, that lies in one quarter.
#[inline(always)]
pub(super) fn part_in_quarter(
    quarter: usize,
    total: usize,
    index: usize,
    count: usize,
) -> std::ops::Range<usize> {
    let range = quarter_range(quarter, total);
    range.start.saturating_sub(index).min(count)..range.end.saturating_sub(index).min(count)
}

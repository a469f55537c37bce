//! The surroundings of a gap, by which it is matched with other stretches.

use std::ops::Range;

use super::series::{Series, between};
use crate::anomalies::memory::{PATCH, Patch};

/// The values that describe the surroundings in detail: two for each value of a patch.
pub(super) const DETAIL: usize = 2 * PATCH;

/// The surroundings reach this far on each side, or as far as the gap is long if that is more.
const LEAST_REACH: usize = 16;

/// The cells of the surroundings widen with this power of their number, and their weights fall by
/// a factor of e this many times. Both were chosen on the UCR signals, and neither is critical.
const WIDENING: f64 = 1.5;
const FADING: f64 = 2.0;

/// A line across another gap is good enough if that is this many times shorter.
const NEGLIGIBLE_RATIO: usize = 8;

/// Within the surroundings, so is a line across this many samples.
const NEGLIGIBLE_LENGTH: usize = 3;

/// A gap's length, and how many samples on each side count as its surroundings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Outline {
    pub length: usize,
    pub before: usize,
    pub after: usize,
}

impl Outline {
    /// That of gap `number`, in a signal of `total` samples.
    pub fn of(gaps: &[Range<usize>], number: usize, total: usize) -> Outline {
        let gap = &gaps[number];
        let full = gap.len().max(LEAST_REACH);
        let negligible = NEGLIGIBLE_LENGTH.max(gap.len() / NEGLIGIBLE_RATIO);
        let is_obstacle = |other: &&Range<usize>| other.len() > negligible;
        let mut earlier = gaps[..number].iter().rev().take_while(|it| it.end + full > gap.start);
        let mut later = gaps[number + 1..].iter().take_while(|it| it.start < gap.end + full);
        let room_before = gap.start - earlier.find(is_obstacle).map_or(0, |other| other.end);
        let room_after = later.find(is_obstacle).map_or(total, |other| other.start) - gap.end;
        Outline {
            length: gap.len(),
            before: halve_to_fit(full, room_before),
            after: halve_to_fit(full, room_after),
        }
    }

    /// Whether a stretch that touches `gap` is no example for this one.
    pub fn is_spoilt_by(&self, gap: &Range<usize>) -> bool {
        gap.len() > self.length / NEGLIGIBLE_RATIO
    }

    /// The samples on either side of the stretch from `start`. With only one side, both are its.
    fn ends(&self, series: &Series, start: usize) -> (f64, f64) {
        let before = if self.before > 0 { start - 1 } else { start + self.length };
        let after = if self.after > 0 { start + self.length } else { start - 1 };
        (series.values[before], series.values[after])
    }

    /// How far a sample of the stretch from `start` lies over the line between its ends.
    pub fn departure(&self, series: &Series, start: usize, offset: usize) -> f64 {
        let (before, after) = self.ends(series, start);
        series.values[start + offset] - between(before, after, offset, self.length)
    }

    pub fn cells(self) -> Cells {
        Cells { outline: self, coarse: self.divide(PATCH / 2), fine: self.divide(DETAIL / 2) }
    }

    /// At most `count` cells on each side.
    fn divide(&self, count: usize) -> Vec<Cell> {
        let mut cells = Vec::new();
        for (distances, weight) in divide_side(self.before, count) {
            cells.push(Cell { first: self.before - distances.end, width: distances.len(), weight });
        }
        for (distances, weight) in divide_side(self.after, count) {
            let first = self.before + self.length + distances.start;
            cells.push(Cell { first, width: distances.len(), weight });
        }
        cells
    }
}

/// Only halving keeps the outlines few, and so the memories that they need.
fn halve_to_fit(mut reach: usize, room: usize) -> usize {
    while reach > room {
        reach /= 2;
    }
    reach
}

/// The distances from the gap that each cell covers, and its weight.
fn divide_side(reach: usize, count: usize) -> Vec<(Range<usize>, f64)> {
    let mut cells = Vec::new();
    let mut near = 0;
    for number in 0..count.min(reach) {
        let share = (number + 1) as f64 / count as f64;
        let far = ((reach as f64 * share.powf(WIDENING)).round() as usize).max(near + 1);
        cells.push((near..far, (-FADING * number as f64 / count as f64).exp()));
        near = far;
    }
    cells
}

/// Samples whose mean is one value of the surroundings. `first` counts from the outline's start.
struct Cell {
    first: usize,
    width: usize,
    weight: f64,
}

/// An outline's surroundings, divided coarsely for the search and finely for the blend.
pub(super) struct Cells {
    outline: Outline,
    coarse: Vec<Cell>,
    fine: Vec<Cell>,
}

impl Cells {
    pub fn patch(&self, series: &Series, start: usize) -> Patch {
        self.describe::<PATCH>(&self.coarse, series, start).map(|value| value as f32)
    }

    pub fn detail(&self, series: &Series, start: usize) -> [f64; DETAIL] {
        self.describe(&self.fine, series, start)
    }

    /// The cells' weighted means, over the level at the ends of the stretch from `start`.
    fn describe<const N: usize>(&self, cells: &[Cell], series: &Series, start: usize) -> [f64; N] {
        let (before, after) = self.outline.ends(series, start);
        let level = (before + after) / 2.0;
        let mut values = [0.0; N];
        for (place, cell) in cells.iter().enumerate() {
            let first = start - self.outline.before + cell.first;
            let mean = series.sum(first, first + cell.width) / cell.width as f64;
            values[place] = cell.weight * (mean - level);
        }
        values
    }
}

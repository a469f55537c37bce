//! The surroundings of a gap, by which it is matched with other stretches.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::Result;
use crate::anomalies::nearest::{PATCH, Patch};
use crate::workers::memory::with_capacity;

/// The cells on each side that a regression sees. The shortest gaps, which come in the greatest
/// numbers, do as well with the cells of the search, and take a third of the time.
const FINE_CELLS: usize = 16;

/// The surroundings reach this far on each side, or as far as the gap is long if that is more.
const LEAST_REACH: usize = 16;

/// The cells of the surroundings widen with this power of their number, and their weights fall by
/// a factor of e this many times. Both were chosen on the UCR signals, and neither is critical.
const WIDENING: f64 = 1.5;
const FADING: f64 = 2.0;

/// The weight of a stretch's level beside those cells. It tells, for one, how soon a sawtooth will
/// drop. With more weight, smooth signals lose.
const LEVEL_WEIGHT: f64 = 0.1;

/// A line across another gap is good enough if that is this many times shorter.
const NEGLIGIBLE_RATIO: usize = 8;

/// Within the surroundings, so is a line across this many samples.
const NEGLIGIBLE_LENGTH: usize = 3;

/// A long gap is looked for at steps of its length over this.
const GAP_PER_STRIDE: usize = 64;

/// A part of a signal without gaps, whose mean over any stretch is quick to take.
pub(super) struct Excerpt<'a> {
    values: Vec<f64>,
    /// The sum of the values before each.
    sums: Vec<f64>,
    /// The samples' times, unless they are evenly spaced.
    times: Option<&'a [f64]>,
}

impl<'a> Excerpt<'a> {
    pub fn new(values: Vec<f64>, times: Option<&'a [f64]>) -> Result<Excerpt<'a>> {
        let mut sums = with_capacity(values.len() + 1)?;
        let mut sum = 0.0;
        sums.push(sum);
        for value in &values {
            sum += value;
            sums.push(sum);
        }
        Ok(Excerpt { values, sums, times })
    }

    fn mean(&self, first: usize, count: usize) -> f64 {
        (self.sums[first + count] - self.sums[first]) / count as f64
    }

    /// How far `sample` has come on the way between two others, from 0 to 1.
    fn progress(&self, before: usize, sample: usize, after: usize) -> f64 {
        match self.times {
            _ if before == after => 0.0,
            Some(times) if times[after] > times[before] => {
                (times[sample] - times[before]) / (times[after] - times[before])
            }
            _ => (sample - before) as f64 / (after - before) as f64,
        }
    }
}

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

    /// The steps at which stretches of this length are tried.
    pub fn stride(&self) -> usize {
        self.length.div_ceil(GAP_PER_STRIDE)
    }

    /// The longest gap whose line is good enough within a stretch of this length.
    pub fn negligible(&self) -> usize {
        self.length / NEGLIGIBLE_RATIO
    }

    /// The samples on either side of the stretch from `start`. With only one side, both are its.
    fn ends(&self, start: usize) -> (usize, usize) {
        let before = if self.before > 0 { start - 1 } else { start + self.length };
        let after = if self.after > 0 { start + self.length } else { start - 1 };
        (before, after)
    }

    /// How far a sample of the stretch from `start` lies over the line between its ends.
    pub fn departure(&self, signal: &Excerpt, start: usize, offset: usize) -> f64 {
        let (before, after) = self.ends(start);
        let rise = signal.values[after] - signal.values[before];
        let line = signal.values[before] + rise * signal.progress(before, start + offset, after);
        signal.values[start + offset] - line
    }

    pub fn cells(self) -> Cells {
        let count = self.length.min(PATCH);
        let inner = (0..count).map(|number| {
            let first = number * self.length / count;
            let width = (number + 1) * self.length / count - first;
            Cell { first: self.before + first, width, weight: 1.0 }
        });
        Cells {
            outline: self,
            coarse: self.divide(PATCH / 2),
            fine: self.divide(if self.length > NEGLIGIBLE_LENGTH { FINE_CELLS } else { PATCH / 2 }),
            inner: inner.collect(),
        }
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

/// An outline, divided into cells.
pub(super) struct Cells {
    outline: Outline,
    /// The surroundings, for the search and for the regression.
    coarse: Vec<Cell>,
    fine: Vec<Cell>,
    /// The gap itself.
    inner: Vec<Cell>,
}

impl Cells {
    /// The surroundings of the stretch from `start`, for the search.
    pub fn surroundings(&self, signal: &Excerpt, start: usize) -> Patch {
        as_patch(self.describe(&self.coarse, signal, start))
    }

    /// The stretch itself, for the search.
    pub fn course(&self, signal: &Excerpt, start: usize) -> Patch {
        as_patch(self.describe(&self.inner, signal, start))
    }

    /// A row for each stretch of `starts`: its surroundings and its level, less those of the gap.
    pub fn differences(&self, signal: &Excerpt, starts: &[usize], gap: usize) -> DMatrix<f64> {
        let detail = |start: usize| {
            self.describe(&self.fine, signal, start)
                .chain([LEVEL_WEIGHT * self.level(signal, start)])
        };
        let own: Vec<f64> = detail(gap).collect();
        let rows = starts.iter().flat_map(|&start| detail(start).zip(&own).map(|(a, b)| a - b));
        DMatrix::from_row_iterator(starts.len(), own.len(), rows)
    }

    /// The squared distance between the courses of two stretches.
    pub fn course_distance(&self, signal: &Excerpt, first: usize, second: usize) -> f64 {
        let course = |start: usize| self.describe(&self.inner, signal, start);
        course(first).zip(course(second)).map(|(a, b)| (a - b).powi(2)).sum()
    }

    /// The mean of the two ends of the stretch from `start`.
    fn level(&self, signal: &Excerpt, start: usize) -> f64 {
        let (before, after) = self.outline.ends(start);
        (signal.values[before] + signal.values[after]) / 2.0
    }

    /// The cells' weighted means, over the level of the stretch from `start`.
    fn describe(
        &self,
        cells: &[Cell],
        signal: &Excerpt,
        start: usize,
    ) -> impl Iterator<Item = f64> {
        let level = self.level(signal, start);
        let origin = start - self.outline.before;
        cells
            .iter()
            .map(move |cell| cell.weight * (signal.mean(origin + cell.first, cell.width) - level))
    }
}

fn as_patch(values: impl Iterator<Item = f64>) -> Patch {
    let mut patch = [0.0; PATCH];
    for (place, value) in patch.iter_mut().zip(values) {
        *place = value as f32;
    }
    patch
}

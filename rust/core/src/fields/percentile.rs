//! The radius that makes a given share of a recurrence plot recurrent, found without holding
//! the plot in memory.

use super::canvas::{self, Drawable};
use crate::Result;
use crate::simd::RUN;
use crate::workers::{Cancellation, memory};

/// Looking for an interruption reads the clock, which takes as long as drawing a short row.
pub(super) const ROWS_BETWEEN_CHECKS: usize = 4;

/// The most distances that are held at once: 1 MiB of them.
const MOST_HELD: usize = 1 << 17;

/// Each histogram settles this many bits of the distance, and fits in the fastest cache.
const BITS_A_PASS: u32 = 12;

/// A percentile among all the `side²` pixels of a plot.
struct Percentile {
    /// The rank among pixels, from 0, at or just below the percentile.
    pixel: usize,
    /// Whether the percentile lies between that pixel and the next.
    is_between: bool,
    side: usize,
}

/// A distance, and the number of pairs of states that are no farther apart.
#[derive(Clone, Copy)]
struct Level {
    distance: f64,
    pairs: usize,
}

impl Percentile {
    fn new(side: usize, percent: f64) -> Percentile {
        let position = percent * (side * side - 1) as f64 / 100.0;
        Percentile { pixel: position as usize, is_between: position.fract() > 0.0, side }
    }

    /// Its rank among the pairs below the diagonal, each of which is two pixels. `None` if it
    /// falls among the zeros of the diagonal.
    fn pair(&self) -> Option<usize> {
        Some(self.pixel.checked_sub(self.side)? / 2)
    }

    /// The radius, given the level of its pixel. An interpolated percentile takes in that
    /// distance only if the next pixel's is greater.
    fn radius(&self, level: Level) -> f64 {
        let is_last_at_level = self.side + 2 * level.pairs == self.pixel + 1;
        if self.is_between && is_last_at_level { level.distance.next_up() } else { level.distance }
    }
}

/// The level of the pair with a given rank. `held` are the bits of some distances around it, and
/// `closer` pairs are closer than all of those.
fn level_among(held: &mut [u64], closer: usize, pair: usize) -> Level {
    let (_, &mut bits, farther) = held.select_nth_unstable(pair - closer);
    let ties = farther.iter().filter(|&&other| other == bits).count();
    Level { distance: f64::from_bits(bits), pairs: pair + 1 + ties }
}

/// For points on a line, where sorting lets the close pairs be counted in linear time.
pub(super) fn radius_on_line(points: &[f64], percent: f64) -> Result<f64> {
    let percentile = Percentile::new(points.len(), percent);
    let mut sorted = memory::copied(points)?;
    sorted.sort_unstable_by(f64::total_cmp);
    let diameter = sorted[sorted.len() - 1] - sorted[0];
    if !diameter.is_finite() {
        // Another thread has rewritten the input since it was checked.
        return Ok(0.0);
    }
    let mut low = level_on_line(&sorted, 0.0);
    let Some(pair) = percentile.pair().filter(|&pair| pair >= low.pairs) else {
        return Ok(percentile.radius(low));
    };

    // Halve the range of distances until few pairs are left in it, then list those.
    let mut high = Level { distance: diameter, pairs: sorted.len() * (sorted.len() - 1) / 2 };
    while high.pairs - low.pairs > 2 * sorted.len() {
        if low.distance.next_up() == high.distance {
            return Ok(percentile.radius(high));
        }
        let middle = level_on_line(&sorted, low.distance.midpoint(high.distance));
        if middle.pairs > pair {
            high = middle;
        } else {
            low = middle;
        }
    }
    let mut held = distances_between(&sorted, low, high)?;
    Ok(percentile.radius(level_among(&mut held, low.pairs, pair)))
}

fn level_on_line(sorted: &[f64], distance: f64) -> Level {
    let mut left = 0;
    let mut right = 0;
    let mut pairs = 0;
    // Which end moves cannot be predicted, so the loop has no branch on it.
    while right < sorted.len() {
        let is_close = sorted[right] - sorted[left] <= distance;
        pairs += if is_close { right - left } else { 0 };
        left += usize::from(!is_close);
        right += usize::from(is_close);
    }
    Level { distance, pairs }
}

/// The bits of the distances that are over `low` and at most `high`.
fn distances_between(sorted: &[f64], low: Level, high: Level) -> Result<Vec<u64>> {
    let mut held = memory::with_capacity(high.pairs - low.pairs)?;
    let mut left = 0;
    for &point in sorted {
        while point - sorted[left] > high.distance {
            left += 1;
        }
        let distances = sorted[left..].iter().map(|other| point - other);
        held.extend(distances.take_while(|&distance| distance > low.distance).map(f64::to_bits));
    }
    Ok(held)
}

/// The distances below a plot's diagonal. They are not negative, so their bits sort as they do.
struct Pairs<'a, D> {
    plot: &'a D,
    side: usize,
    cancellation: &'a Cancellation<'a>,
}

impl<D: Drawable> Pairs<'_, D> {
    fn for_each_row(&self, mut visit: impl FnMut(&[u64])) -> Result<()> {
        let mut pixels = memory::zeros::<f64>(self.side + RUN)?;
        for row in 1..self.side {
            if row % ROWS_BETWEEN_CHECKS == 0 {
                self.cancellation.check()?;
            }
            canvas::draw(self.plot, row, row..row + 1, &mut pixels);
            visit(bytemuck::cast_slice(&pixels[..row]));
        }
        Ok(())
    }

    /// Settles more bits of the distance of the pair with a given rank.
    fn narrow(&self, range: Prefix, pair: usize) -> Result<Prefix> {
        let settled = BITS_A_PASS.min(range.free_bits);
        let free_bits = range.free_bits - settled;
        let first = range.bits << settled;
        // The last count is of everything outside the range.
        let outside = 1 << settled;
        let mut histogram = vec![0_usize; outside as usize + 1];
        self.for_each_row(|row| {
            for bits in row {
                histogram[(bits >> free_bits).wrapping_sub(first).min(outside) as usize] += 1;
            }
        })?;
        let mut narrowed = Prefix { bits: first, free_bits, closer: range.closer, inside: 0 };
        for count in histogram {
            narrowed.inside = count;
            if narrowed.closer + count > pair {
                break;
            }
            narrowed.closer += count;
            narrowed.bits += 1;
        }
        Ok(narrowed)
    }
}

/// The distances whose bits, less the last `free_bits`, are `bits`.
#[derive(Clone, Copy)]
struct Prefix {
    bits: u64,
    free_bits: u32,
    /// The numbers of pairs that are closer than these, and that are among them.
    closer: usize,
    inside: usize,
}

/// For any plot of distances. Histograms of their bits narrow the range that holds the
/// percentile until its members fit in memory.
pub(super) fn radius_in_plot(
    plot: &impl Drawable,
    side: usize,
    percent: f64,
    cancellation: &Cancellation,
) -> Result<f64> {
    let percentile = Percentile::new(side, percent);
    if side == 1 {
        return Ok(0.0);
    }
    // If the percentile is on the diagonal, the closest pair tells whether others tie with it.
    let pair = percentile.pair().unwrap_or(0);
    let pairs = Pairs { plot, side, cancellation };
    let mut range = Prefix { bits: 0, free_bits: 63, closer: 0, inside: side * (side - 1) / 2 };
    while range.inside > MOST_HELD && range.free_bits > 0 {
        range = pairs.narrow(range, pair)?;
    }

    let mut level = if range.free_bits == 0 {
        Level { distance: f64::from_bits(range.bits), pairs: range.closer + range.inside }
    } else {
        let mut held = memory::with_capacity(range.inside)?;
        let is_inside = |bits: &&u64| **bits >> range.free_bits == range.bits;
        pairs.for_each_row(|row| held.extend(row.iter().filter(is_inside)))?;
        if held.len() != range.inside {
            // Some are NaN: another thread has rewritten the input since it was checked.
            return Ok(0.0);
        }
        level_among(&mut held, range.closer, pair)
    };
    if percentile.pair().is_none() && level.distance > 0.0 {
        level = Level { distance: 0.0, pairs: 0 };
    }
    Ok(percentile.radius(level))
}

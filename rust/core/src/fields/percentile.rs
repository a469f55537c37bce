//! The radius that makes a given share of a recurrence plot recurrent, found without holding
//! the plot in memory.

use super::canvas::{self, Drawable};
use crate::Result;
use crate::series::Extent;
use crate::series::quantiles::{RankSearch, value_at_rank};
use crate::simd::RUN;
use crate::workers::{Cancellation, memory};

/// Short rows of distances are searched together, about this many distances at a time.
const BLOCK: usize = 1 << 11;

/// A percentile among all the `side²` pixels of a plot.
struct Percentile {
    /// The rank among pixels, from 0, at or just below the percentile.
    pixel: usize,
    /// Whether the percentile lies between that pixel and the next.
    is_between: bool,
    side: usize,
}

impl Percentile {
    fn new(side: usize, percent: f64) -> Percentile {
        let position = percent * (side * side - 1) as f64 / 100.0;
        Percentile { pixel: position as usize, is_between: position.fract() > 0.0, side }
    }

    /// The rank of a pixel among the pairs below the diagonal, each of which is two pixels. `None`
    /// if it falls among the zeros of the diagonal.
    fn pair_of(&self, pixel: usize) -> Option<usize> {
        Some(pixel.checked_sub(self.side)? / 2)
    }

    /// The radius, given the distance at its pixel. States within the radius are strictly closer
    /// than it, so a percentile on the way up to a greater distance must lie just above this one.
    fn radius(&self, distance: f64, next_is_greater: bool) -> f64 {
        if self.is_between && next_is_greater { distance.next_up() } else { distance }
    }

    fn radius_at(&self, level: Level) -> f64 {
        self.radius(level.distance, self.side + 2 * level.pairs == self.pixel + 1)
    }
}

/// A distance, and the number of pairs of states that are no farther apart.
#[derive(Clone, Copy)]
struct Level {
    distance: f64,
    pairs: usize,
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
    let Some(pair) = percentile.pair_of(percentile.pixel).filter(|&pair| pair >= low.pairs) else {
        return Ok(percentile.radius_at(low));
    };

    // Halve the range of distances until few pairs are left in it, then list those.
    let mut high = Level { distance: diameter, pairs: sorted.len() * (sorted.len() - 1) / 2 };
    while high.pairs - low.pairs > 2 * sorted.len() {
        if low.distance.next_up() == high.distance {
            return Ok(percentile.radius_at(high));
        }
        let middle = level_on_line(&sorted, low.distance.midpoint(high.distance));
        if middle.pairs > pair {
            high = middle;
        } else {
            low = middle;
        }
    }
    let mut held = distances_between(&sorted, low, high)?;
    let distance = value_at_rank(&mut held, pair - low.pairs);
    let pairs = low.pairs + held.iter().filter(|&&other| other <= distance).count();
    Ok(percentile.radius_at(Level { distance, pairs }))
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

/// The distances that are over `low` and at most `high`.
fn distances_between(sorted: &[f64], low: Level, high: Level) -> Result<Vec<f64>> {
    let mut held = memory::with_capacity(high.pairs - low.pairs)?;
    let mut left = 0;
    for &point in sorted {
        while point - sorted[left] > high.distance {
            left += 1;
        }
        let distances = sorted[left..].iter().map(|other| point - other);
        held.extend(distances.take_while(|&distance| distance > low.distance));
    }
    Ok(held)
}

/// For any plot whose distances are at most `bound`. It draws the rows below the diagonal once for
/// each pass of a search.
pub(super) fn radius_in_plot(
    plot: &impl Drawable,
    side: usize,
    bound: f64,
    percent: f64,
    cancellation: &Cancellation,
) -> Result<f64> {
    let percentile = Percentile::new(side, percent);
    let next_pixel = percentile.pixel + usize::from(percentile.is_between);
    let Some(next_pair) = percentile.pair_of(next_pixel) else { return Ok(0.0) };
    let pair = percentile.pair_of(percentile.pixel);

    let extent = Extent { min: 0.0, max: bound };
    let ranks = vec![pair.unwrap_or(0), next_pair];
    let mut search = RankSearch::new(extent, side * (side - 1) / 2, ranks)?;
    let mut pixels = memory::zeros::<f64>(BLOCK + side + RUN)?;
    loop {
        if let Some(&[at_pair, next]) = search.found() {
            let distance = if pair.is_some() { at_pair } else { 0.0 };
            return Ok(percentile.radius(distance, next > distance));
        }
        let mut count = 0;
        for row in 1..side {
            canvas::draw(plot, row, row..row + 1, &mut pixels[count..]);
            count += row;
            if count >= BLOCK || row == side - 1 {
                cancellation.check()?;
                search.take(&pixels[..count]);
                count = 0;
            }
        }
        search.finish_pass()?;
    }
}

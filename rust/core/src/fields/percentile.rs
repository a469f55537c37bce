//! The radius that makes a given share of a recurrence plot recurrent, found without holding
//! the plot in memory.

use super::canvas::{self, Picture};
use crate::Result;
use crate::simd::RUN;
use crate::workers::Cancellation;

/// The most distances that are held at once.
const MOST_HELD: usize = 1 << 17;
const BUCKET_BITS: u32 = 12;

/// The percentile among all `side²` pixels, as a rank among the pairs below the diagonal.
struct Target {
    /// The rank among pixels, from 0, at or just below the percentile.
    pixel: usize,
    /// Whether the percentile lies between that pixel and the next.
    between: bool,
    side: usize,
}

impl Target {
    fn new(side: usize, percent: f64) -> Target {
        let position = percent * (side * side - 1) as f64 / 100.0;
        Target { pixel: position as usize, between: position.fract() > 0.0, side }
    }

    /// `None` among the zeros of the diagonal. Every other distance appears twice.
    fn pair(&self) -> Option<usize> {
        Some(self.pixel.checked_sub(self.side)? / 2)
    }

    /// The radius, given the pixel's distance and the number of pairs no farther apart. An
    /// interpolated percentile takes in that distance only if the next pixel's is greater.
    fn radius(&self, distance: f64, pairs_within: usize) -> f64 {
        let is_last_of_its_value = self.side + 2 * pairs_within == self.pixel + 1;
        if self.between && is_last_of_its_value { distance.next_up() } else { distance }
    }
}

/// For points on a line, where sorting lets the close pairs be counted in linear time.
pub(super) fn radius_on_line(points: &[f64], percent: f64) -> f64 {
    let target = Target::new(points.len(), percent);
    let mut sorted = points.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let pairs_within = |distance: f64| {
        let (mut near, mut far, mut pairs) = (0, 0, 0);
        while far < sorted.len() {
            let is_close = sorted[far] - sorted[near] <= distance;
            pairs += if is_close { far - near } else { 0 };
            (near, far) = (near + usize::from(!is_close), far + usize::from(is_close));
        }
        pairs
    };
    let ties = pairs_within(0.0);
    let Some(pair) = target.pair().filter(|&pair| pair >= ties) else {
        return target.radius(0.0, ties);
    };

    // Halve the range until few pairs are left in it, then list those.
    let mut low = (0.0, ties);
    let mut high = (sorted[sorted.len() - 1] - sorted[0], sorted.len() * (sorted.len() - 1) / 2);
    while high.1 - low.1 > 2 * sorted.len() {
        if f64::next_up(low.0) == high.0 {
            return target.radius(high.0, high.1);
        }
        let middle = f64::midpoint(low.0, high.0);
        let probe = (middle, pairs_within(middle));
        *(if probe.1 > pair { &mut high } else { &mut low }) = probe;
    }
    let (mut held, mut near) = (Vec::with_capacity(high.1 - low.1), 0);
    for &point in &sorted {
        while point - sorted[near] > high.0 {
            near += 1;
        }
        let distances = sorted[near..].iter().map(|other| point - other);
        held.extend(distances.take_while(|&distance| distance > low.0).map(f64::to_bits));
    }
    pick(&mut held, low.1, pair, &target)
}

/// For any picture of distances. Histograms of their bits narrow the range that holds the
/// percentile until its members fit in memory.
pub(super) fn radius(
    plot: &impl Picture,
    side: usize,
    percent: f64,
    cancellation: &Cancellation,
) -> Result<f64> {
    let target = Target::new(side, percent);
    let pair = target.pair().unwrap_or(0);
    let mut pixels = vec![0.0_f64; side + RUN];
    let mut for_each_row = |visit: &mut dyn FnMut(&[u64])| {
        (1..side).try_for_each(|row| {
            canvas::draw(plot, row, row..row + 1, &mut pixels);
            visit(bytemuck::cast_slice(&pixels[..row]));
            if row % 4 == 0 { cancellation.check() } else { Ok(()) }
        })
    };

    // The range is every distance whose bits, less the last `free`, are `prefix`.
    let (mut prefix, mut free) = (0_u64, 63);
    let (mut below, mut inside) = (0, side * (side - 1) / 2);
    while inside > MOST_HELD && free > 0 {
        let step = BUCKET_BITS.min(free);
        free -= step;
        prefix <<= step;
        let mut counts = vec![0_usize; (1 << step) + 1];
        for_each_row(&mut |row| {
            for bits in row {
                counts[(bits >> free).wrapping_sub(prefix).min(1 << step) as usize] += 1;
            }
        })?;
        for count in counts {
            inside = count;
            if below + count > pair {
                break;
            }
            (below, prefix) = (below + count, prefix + 1);
        }
    }
    if inside > MOST_HELD {
        return Ok(match target.pair() {
            Some(_) => target.radius(f64::from_bits(prefix), below + inside),
            None => target.radius(0.0, if prefix == 0 { inside } else { 0 }),
        });
    }
    let mut held = Vec::with_capacity(inside);
    for_each_row(&mut |row| held.extend(row.iter().filter(|&bits| bits >> free == prefix)))?;
    Ok(match target.pair() {
        Some(_) => pick(&mut held, below, pair, &target),
        None => target.radius(0.0, held.iter().filter(|&&bits| bits == 0).count()),
    })
}

/// Finishes among the bits of the distances `held`, with `below` pairs closer than all of them.
fn pick(held: &mut [u64], below: usize, pair: usize, target: &Target) -> f64 {
    let (_, &mut bits, above) = held.select_nth_unstable(pair - below);
    let ties_above = above.iter().filter(|&&other| other == bits).count();
    target.radius(f64::from_bits(bits), pair + 1 + ties_above)
}

//! Choosing the patches that a memory keeps.

use super::memory::{Memory, Patch};
use crate::Result;
use crate::workers::memory::{collect, filled};

/// The most patches in one memory. Chosen for coverage, 1,024 are as accurate as 2,048 chosen at
/// random, and twice as fast.
pub(super) const CAPACITY: usize = 1024;

/// The patches that each round adds. The first round draws them evenly.
const ROUNDS: [usize; 7] = [256, 128, 128, 128, 128, 128, 128];

/// The indices of at most [`CAPACITY`] candidates, in order. As in k-means++, each round draws
/// candidates in proportion to their squared distance from those already chosen, so that what is
/// normal but rare is remembered too. `draws` are exponential random numbers.
pub(super) fn choose(candidates: &[Patch], draws: &[f32]) -> Result<Vec<usize>> {
    if candidates.len() <= CAPACITY {
        return Ok((0..candidates.len()).collect());
    }
    let mut chosen = Vec::with_capacity(CAPACITY);
    let mut distances = filled(f32::INFINITY, candidates.len())?;
    for count in ROUNDS {
        let drawn = draw(&distances, draws, count)?;
        chosen.extend_from_slice(&drawn);
        if chosen.len() < CAPACITY {
            Memory::of(candidates, &drawn)?.search(
                candidates,
                |_| 0..0,
                |number, nearest| distances[number] = distances[number].min(nearest.distance),
            );
        }
        for index in drawn {
            distances[index] = TAKEN;
        }
    }
    chosen.sort_unstable();
    Ok(chosen)
}

/// In place of the distance of a candidate that has been chosen.
const TAKEN: f32 = -1.0;

/// Distances are clamped to these, so that chance still orders the candidates where all are
/// infinitely far, or all are covered exactly.
const DISTANCE_BOUNDS: (f32, f32) = (1e-9, 1e12);

/// Weighted sampling without replacement: the least of `draw / weight` win.
fn draw(distances: &[f32], draws: &[f32], count: usize) -> Result<Vec<usize>> {
    let (least, greatest) = DISTANCE_BOUNDS;
    let numbered = distances.iter().zip(draws.iter().cycle()).enumerate();
    let mut keys = collect(numbered.map(|(index, (&distance, draw))| {
        let weight = distance.clamp(least, greatest).powi(2);
        let key = if distance == TAKEN { f32::INFINITY } else { draw / weight };
        // The bits of numbers that are not negative sort as the numbers do.
        (u64::from(key.to_bits()) << 32) | index as u64
    }))?;
    let winners = keys.select_nth_unstable(count).0;
    Ok(winners.iter().map(|&key| key as u32 as usize).collect())
}

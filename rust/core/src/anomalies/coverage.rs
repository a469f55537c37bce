//! Choosing the patches that a memory keeps.

use super::memory::{Memory, Nearest, Patch};
use crate::Result;
use crate::workers::memory::{collect, filled};

/// The most patches in one memory. Chosen for coverage, 1,024 are as accurate as 2,048 chosen at
/// random, and twice as fast.
pub(super) const CAPACITY: usize = 1024;

/// The patches that each round adds. The first round draws them evenly.
const ROUNDS: [usize; 7] = [256, 128, 128, 128, 128, 128, 128];

/// The candidates that a memory keeps.
pub(super) struct Coverage {
    /// Their indices, in order.
    pub chosen: Vec<usize>,
    /// For every candidate, the nearest of those, by its place among them.
    pub nearest: Vec<Nearest>,
}

/// Chooses at most [`CAPACITY`] candidates. As in k-means++, each round draws candidates in
/// proportion to their squared distance from those already chosen, so that what is normal but rare
/// is remembered too. `draws` are exponential random numbers.
pub(super) fn choose(candidates: &[Patch], draws: &[f32]) -> Result<Coverage> {
    if candidates.len() <= CAPACITY {
        let chosen: Vec<usize> = (0..candidates.len()).collect();
        let nearest = chosen.iter().map(|&index| Nearest { index, distance: 0.0 }).collect();
        return Ok(Coverage { chosen, nearest });
    }
    let mut chosen = Vec::with_capacity(CAPACITY);
    // Until the end, these name their patches by their indices among the candidates.
    let mut nearest = filled(Nearest { index: 0, distance: f32::INFINITY }, candidates.len())?;
    for count in ROUNDS {
        let drawn = draw(&nearest, draws, count)?;
        let keep_nearer = |number: usize, found: Nearest| {
            if found.distance < nearest[number].distance {
                nearest[number] = Nearest { index: drawn[found.index], ..found };
            }
        };
        Memory::of(candidates, &drawn)?.search(candidates, |_| 0..0, keep_nearer);
        for &index in &drawn {
            nearest[index] = Nearest { index, distance: TAKEN };
        }
        chosen.extend(drawn);
    }
    chosen.sort_unstable();
    for found in &mut nearest {
        found.index = chosen.partition_point(|&index| index < found.index);
        found.distance = found.distance.max(0.0);
    }
    Ok(Coverage { chosen, nearest })
}

/// In place of the distance of a candidate that has been chosen.
const TAKEN: f32 = -1.0;

/// Distances are clamped to these, so that chance still orders the candidates where all are
/// infinitely far, or all are covered exactly.
const DISTANCE_BOUNDS: (f32, f32) = (1e-9, 1e12);

/// Weighted sampling without replacement: the least of `draw / weight` win.
fn draw(nearest: &[Nearest], draws: &[f32], count: usize) -> Result<Vec<usize>> {
    let (least, greatest) = DISTANCE_BOUNDS;
    let numbered = nearest.iter().zip(draws.iter().cycle()).enumerate();
    let mut keys = collect(numbered.map(|(index, (&Nearest { distance, .. }, draw))| {
        let weight = distance.clamp(least, greatest).powi(2);
        let key = if distance == TAKEN { f32::INFINITY } else { draw / weight };
        // The bits of numbers that are not negative sort as the numbers do.
        (u64::from(key.to_bits()) << 32) | index as u64
    }))?;
    let winners = keys.select_nth_unstable(count).0;
    Ok(winners.iter().map(|&key| key as u32 as usize).collect())
}

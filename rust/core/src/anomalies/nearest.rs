//! The memory of patches, and its search.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::error::ensure;
use crate::simd::vectorized;
use crate::workers::memory::{collect, zeros};
use crate::{Result, Workers};

/// The number of values in a patch.
pub const PATCH: usize = 16;

/// A short stretch of a signal, in some view of it.
pub type Patch = [f32; PATCH];

/// The patches in a panel: two of the widest vectors.
const PANEL: usize = 32;

/// The queries that share one pass over the memory. With two vectors each, they make the eight
/// independent sums that keep the multipliers busy, and still fit in AVX2's registers.
const QUERIES: usize = 4;

/// The queries in one task, and about the nanoseconds that one takes for each panel.
const TASK_QUERIES: usize = 2048;
const PANEL_COST: usize = 5;

const LANE_NUMBERS: [f32; 16] =
    [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

/// Patches side by side, laid out to give `|m|² - 2 q·m`. For one query `q`, that is least for
/// the nearest patch `m`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Panel {
    /// Infinite in the lanes that hold no patch.
    squared_lengths: [f32; PANEL],
    /// The patches' values, times -2.
    rows: [[f32; PANEL]; PATCH],
}

/// The patch of a [`Memory`] that is nearest to a query.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Nearest {
    /// Its place in the memory.
    pub index: usize,
    /// The root of the mean squared difference.
    pub distance: f32,
}

/// Patches that can be searched for the one nearest to a query.
#[derive(Default)]
pub struct Memory {
    patches: Vec<Patch>,
    panels: Vec<Panel>,
}

impl Memory {
    /// Takes finite patches, fewer than the 2²⁴ that a single-precision index can count.
    pub fn new(patches: Vec<Patch>) -> Result<Memory> {
        let mut panels: Vec<Panel> = zeros(patches.len().div_ceil(PANEL))?;
        for (panel, members) in panels.iter_mut().zip(patches.chunks(PANEL)) {
            panel.squared_lengths.fill(f32::INFINITY);
            for (lane, patch) in members.iter().enumerate() {
                panel.squared_lengths[lane] = patch.iter().map(|value| value * value).sum();
                for (row, value) in panel.rows.iter_mut().zip(patch) {
                    row[lane] = -2.0 * value;
                }
            }
        }
        Ok(Memory { patches, panels })
    }

    /// A memory of the `patches` at `indices`.
    pub(crate) fn of(patches: &[Patch], indices: &[usize]) -> Result<Memory> {
        Memory::new(collect(indices.iter().map(|&index| patches[index]))?)
    }

    /// The patches, in the order given.
    pub fn patches(&self) -> &[Patch] {
        &self.patches
    }

    /// Calls `found` with each query's number and its nearest patch outside `excluded(number)`,
    /// unless there is none. The result for one query does not depend on the others.
    pub fn search(
        &self,
        queries: &[Patch],
        excluded: impl Fn(usize) -> Range<usize>,
        mut found: impl FnMut(usize, Nearest),
    ) {
        let (tiles, rest) = queries.as_chunks::<QUERIES>();
        for (tile_number, tile) in tiles.iter().enumerate() {
            let first = tile_number * QUERIES;
            let ranges = std::array::from_fn(|row| excluded(first + row));
            for (row, nearest) in self.search_tile(tile, &ranges).iter().enumerate() {
                if let Some(nearest) = *nearest {
                    found(first + row, nearest);
                }
            }
        }
        for (number, query) in (tiles.len() * QUERIES..).zip(rest) {
            if let [Some(nearest)] = self.search_tile(&[*query], &[excluded(number)]) {
                found(number, nearest);
            }
        }
    }

    /// Writes a number for each patch that is the lower, the nearer the patch is to `query`.
    pub(crate) fn rank_all(&self, query: &Patch, out: &mut [f32]) {
        vectorized!(simd => self.write_keys(simd, query, out));
    }

    #[inline(always)]
    fn write_keys<S: Simd>(&self, simd: S, query: &Patch, out: &mut [f32]) {
        let lanes = S::f32s::LEN;
        let mut keys = [0.0; PANEL];
        for (panel, out) in self.panels.iter().zip(out.chunks_mut(PANEL)) {
            for pair in 0..PANEL / (2 * lanes) {
                let lane = 2 * lanes * pair;
                let [[front, back]] = panel.keys(simd, lane, &[*query]);
                front.store_slice(&mut keys[lane..lane + lanes]);
                back.store_slice(&mut keys[lane + lanes..lane + 2 * lanes]);
            }
            out.copy_from_slice(&keys[..out.len()]);
        }
    }

    /// Writes the distance from each query to its nearest patch, on all threads.
    pub fn distances(&self, queries: &[Patch], out: &mut [f32], workers: &Workers) -> Result<()> {
        ensure!(out.len() == queries.len(), "out has the wrong size");
        let cost = queries.len().saturating_mul(self.panels.len() * PANEL_COST);
        let tasks = queries.chunks(TASK_QUERIES).zip(out.chunks_mut(TASK_QUERIES));
        workers.run(cost, tasks, |(), (queries, out), _| {
            out.fill(f32::INFINITY);
            self.search(queries, |_| 0..0, |number, nearest| out[number] = nearest.distance);
            Ok(())
        })
    }

    fn search_tile<const N: usize>(
        &self,
        queries: &[Patch; N],
        excluded: &[Range<usize>; N],
    ) -> [Option<Nearest>; N] {
        vectorized!(simd => self.scan(simd, queries, excluded))
    }

    #[inline(always)]
    fn scan<S: Simd, const N: usize>(
        &self,
        simd: S,
        queries: &[Patch; N],
        excluded: &[Range<usize>; N],
    ) -> [Option<Nearest>; N] {
        let lanes = S::f32s::LEN;
        let mut first_excluded = usize::MAX;
        let mut end_of_excluded = 0;
        for range in excluded {
            first_excluded = first_excluded.min(range.start);
            end_of_excluded = end_of_excluded.max(range.end);
        }
        let first_indices = S::f32s::from_slice(simd, &LANE_NUMBERS[..lanes]);
        let mut leaders = [Leaders::new(simd); N];
        for (panel_number, panel) in self.panels.iter().enumerate() {
            for pair in 0..PANEL / (2 * lanes) {
                let lane = 2 * lanes * pair;
                let first = panel_number * PANEL + lane;
                let front = first_indices + first as f32;
                let indices = [front, front + lanes as f32];
                let mut keys = panel.keys(simd, lane, queries);
                if first < end_of_excluded && first_excluded < first + 2 * lanes {
                    for row in 0..N {
                        keys[row][0] = exclude(simd, keys[row][0], indices[0], &excluded[row]);
                        keys[row][1] = exclude(simd, keys[row][1], indices[1], &excluded[row]);
                    }
                }
                for row in 0..N {
                    leaders[row].challenge(keys[row][0], indices[0]);
                    leaders[row].challenge(keys[row][1], indices[1]);
                }
            }
        }
        let mut nearest = [None; N];
        for row in 0..N {
            if let Some(index) = leaders[row].winner(simd) {
                // The keys lose small distances to rounding, so the winner's is taken afresh.
                let distance = distance(simd, &queries[row], &self.patches[index]);
                nearest[row] = Some(Nearest { index, distance });
            }
        }
        nearest
    }
}

impl Panel {
    /// `|m|² - 2 q·m` for each query, and for the two vectors of patches from `lane` on.
    #[inline(always)]
    fn keys<S: Simd, const N: usize>(
        &self,
        simd: S,
        lane: usize,
        queries: &[Patch; N],
    ) -> [[S::f32s; 2]; N] {
        let mut keys = [load_pair(simd, &self.squared_lengths, lane); N];
        for (place, row) in self.rows.iter().enumerate() {
            let values = load_pair(simd, row, lane);
            for query in 0..N {
                let factor = S::f32s::splat(simd, queries[query][place]);
                keys[query][0] = values[0].mul_add(factor, keys[query][0]);
                keys[query][1] = values[1].mul_add(factor, keys[query][1]);
            }
        }
        keys
    }
}

#[inline(always)]
fn load_pair<S: Simd>(simd: S, row: &[f32; PANEL], lane: usize) -> [S::f32s; 2] {
    let (front, back) = row[lane..lane + 2 * S::f32s::LEN].split_at(S::f32s::LEN);
    [S::f32s::from_slice(simd, front), S::f32s::from_slice(simd, back)]
}

/// `keys`, made infinite where `indices` lie in `range`.
#[inline(always)]
fn exclude<S: Simd>(simd: S, keys: S::f32s, indices: S::f32s, range: &Range<usize>) -> S::f32s {
    let is_inside = indices.simd_ge(range.start as f32) & indices.simd_lt(range.end as f32);
    is_inside.select(S::f32s::splat(simd, f32::INFINITY), keys)
}

#[inline(always)]
fn distance<S: Simd>(simd: S, a: &Patch, b: &Patch) -> f32 {
    let difference = fearless_simd::f32x16::load_array_ref(simd, a)
        - fearless_simd::f32x16::load_array_ref(simd, b);
    ((difference * difference).reduce_sum() / PATCH as f32).sqrt()
}

/// The least key that each lane has met, and its patch's index.
#[derive(Clone, Copy)]
struct Leaders<S: Simd> {
    keys: S::f32s,
    indices: S::f32s,
}

impl<S: Simd> Leaders<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let infinity = S::f32s::splat(simd, f32::INFINITY);
        Leaders { keys: infinity, indices: infinity }
    }

    #[inline(always)]
    fn challenge(&mut self, keys: S::f32s, indices: S::f32s) {
        let is_less = keys.simd_lt(self.keys);
        self.keys = is_less.select(keys, self.keys);
        self.indices = is_less.select(indices, self.indices);
    }

    /// The first index that has the least key.
    #[inline(always)]
    fn winner(&self, simd: S) -> Option<usize> {
        let is_least = self.keys.simd_eq(self.keys.reduce_min());
        let infinity = S::f32s::splat(simd, f32::INFINITY);
        let index = is_least.select(self.indices, infinity).reduce_min();
        index.is_finite().then_some(index as usize)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn patches(most: usize) -> impl Strategy<Value = Vec<Patch>> {
        // Small whole numbers make ties common, and every sum exact.
        let patch = prop::array::uniform16((-2..3_i8).prop_map(f32::from));
        prop::collection::vec(patch, 0..most)
    }

    fn slow_search(memory: &[Patch], query: &Patch, excluded: Range<usize>) -> Option<Nearest> {
        let allowed = memory.iter().enumerate().filter(|(index, _)| !excluded.contains(index));
        let all = allowed.map(|(index, patch)| {
            let squares: f32 = patch.iter().zip(query).map(|(a, b)| (a - b).powi(2)).sum();
            Nearest { index, distance: (squares / 16.0).sqrt() }
        });
        all.min_by(|a, b| a.distance.total_cmp(&b.distance))
    }

    proptest! {
        #[test]
        fn the_search_finds_the_first_nearest_patch(
            stored in patches(100),
            queries in patches(11),
            width in 0..60_usize,
        ) {
            let excluded = |number: usize| 5 * number..5 * number + width;
            let mut found = vec![None; queries.len()];
            let memory = Memory::new(stored.clone()).unwrap();
            memory.search(&queries, excluded, |number, nearest| found[number] = Some(nearest));
            for (number, query) in queries.iter().enumerate() {
                prop_assert_eq!(found[number], slow_search(&stored, query, excluded(number)));
            }
        }
    }
}

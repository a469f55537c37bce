//! What the property tests share.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Ways to turn a time and uniform noise in (−1, 1) into a sample.
const SHAPES: [fn(usize, f64) -> f64; 6] = [
    // Noise, a few levels, and mostly one level.
    |_, noise| noise,
    |_, noise| (3.0 * noise).round(),
    |_, noise| f64::from(noise > -0.8),
    // A ramp, rare spikes, and bursts that flip at every step.
    |time, noise| (time / 7) as f64 + noise.round(),
    |_, noise| if noise > 0.98 { 1e15 } else { noise },
    |time, _| (time % 2) as f64 * f64::from(time / 90 % 2 == 0),
];

/// Noise, heavy ties, ramps and spikes, in odd units and at large offsets.
pub fn awkward_series(lengths: Range<usize>) -> impl Strategy<Value = Vec<f64>> {
    let noise = prop::collection::vec(-1.0..1.0_f64, lengths);
    let placement = prop::sample::select(vec![(1.0, 0.0), (0.1, 7.0), (1.0, 1e15), (1e-300, 0.0)]);
    (noise, 0..SHAPES.len(), placement).prop_map(|(noise, shape, (unit, offset))| {
        let samples = noise.into_iter().enumerate().map(|(time, noise)| SHAPES[shape](time, noise));
        samples.map(|sample| sample * unit + offset).collect()
    })
}

/// The values at the given ranks, by sorting them all.
pub fn sorted_at(values: &[f64], ranks: &[usize]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    ranks.iter().map(|&rank| sorted[rank]).collect()
}

//! What the property tests share.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Noise, heavy ties, ramps and spikes, in odd units and at large offsets.
pub fn awkward_series(lengths: Range<usize>) -> impl Strategy<Value = Vec<f64>> {
    let noise = prop::collection::vec(-1.0..1.0_f64, lengths);
    let placement = prop::sample::select(vec![(1.0, 0.0), (0.1, 7.0), (1.0, 1e15), (1e-300, 0.0)]);
    (noise, 0..6, placement).prop_map(|(noise, kind, (unit, offset))| {
        let shape = |(t, x): (usize, f64)| match kind {
            0 => x,
            1 => (3.0 * x).round(),
            2 => f64::from(x > -0.8),
            3 => (t / 7) as f64 + x.round(),
            4 if x > 0.98 => 1e15,
            4 => x,
            _ => (t % 2) as f64 * f64::from(t / 90 % 2 == 0),
        };
        noise.into_iter().enumerate().map(shape).map(|x| x * unit + offset).collect()
    })
}

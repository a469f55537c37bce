//! From samples to blocks, and from blocks to the patches of each view.

use super::memory::{PATCH, Patch};
use super::statistics::{GLITCH_DEVIATIONS, mean, quantile};
use crate::Result;
use crate::workers::memory::collect;

/// The longest run of missing samples that a straight line stands in for.
pub(super) const LONGEST_BRIDGE: usize = 3;

/// A step of this many times the mean one is an edge. Gaussian noise makes one in about 700.
const LEAST_EDGE: f32 = 4.0;

/// An edge is a usual one up to this many times this quantile of the normal steps. A gap never
/// hides a higher one.
const EDGE_MARGIN: f64 = 1.5;
const EDGE_QUANTILE: f64 = 0.999;

/// Added to the median swing that softens a shape, in deviations of the signal.
const LEAST_SWING: f64 = 0.01;

/// The shares of the mean step and bend that are added before their logarithms are taken. Smaller
/// shares notice a stuck sensor sooner, and larger ones forgive a coarse converter. From 0.03 to
/// 0.1, the accuracy is the same.
const STEP_SOFTENING: f64 = 0.03;
const BEND_SOFTENING: f64 = 0.05;

/// Added to those means, so that a constant signal still gets a softening.
const LEAST_ROUGHNESS: f64 = 1e-3;

/// About the variance of the logarithm of a mean of steps, times their number. It is generous,
/// since one missing sample takes neighbouring steps with it.
const SAMPLING_VARIANCE: f32 = 2.0;

/// A way to see a stretch of signal.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum View {
    /// The blocks' means, less their own mean, over their softened deviation.
    Shape,
    /// The logarithms of the mean sizes of the first differences.
    Steps,
    /// The same for the second differences, which show noise on top of a slope.
    Bends,
    /// The blocks' means as they are.
    Level,
}

pub(super) const VIEWS: [View; 4] = [View::Shape, View::Steps, View::Bends, View::Level];

/// What keeps the views from magnifying the noise of a quiet stretch, or a gap at an edge.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Softening {
    pub swing: f32,
    pub step: f32,
    pub bend: f32,
    /// The greatest step that is usual.
    pub highest_edge: f32,
}

impl Softening {
    /// For blocks of `width` samples of a normal signal.
    pub fn learn(samples: &[f32], width: usize) -> Result<Softening> {
        let times = || 0..samples.len();
        let ends = (width..=samples.len()).step_by(width);
        let means = collect(ends.map(|end| block_mean(&samples[..end], width)))?;
        let swings =
            means.windows(PATCH).map(|means| f64::from(swing(&patch_of(means, |&mean| mean))));
        let mut swings = collect(swings.filter(|swing| !swing.is_nan()))?;
        let median_swing = if swings.is_empty() { 0.0 } else { quantile(&mut swings, 0.5) };
        let mut steps = collect(known_steps(samples).map(f64::from).chain([LEAST_ROUGHNESS]))?;
        let steep = quantile(&mut steps, EDGE_QUANTILE).max(LEAST_ROUGHNESS);
        Ok(Softening {
            highest_edge: (EDGE_MARGIN * steep) as f32,
            swing: (median_swing + LEAST_SWING) as f32,
            step: (STEP_SOFTENING * roughness(known_steps(samples))) as f32,
            bend: (BEND_SOFTENING * roughness(times().map(|time| bend(samples, time)))) as f32,
        })
    }
}

fn roughness(sizes: impl Iterator<Item = f32>) -> f64 {
    let known = sizes.filter(|size| !size.is_nan());
    // `max` also replaces the NaN of no sizes at all.
    mean(known.map(|size| f64::from(size).min(GLITCH_DEVIATIONS))).max(0.0) + LEAST_ROUGHNESS
}

/// A few samples in a row. Each value is NaN if too many of them are missing.
#[derive(Debug, Clone, Copy)]
pub(super) struct Block {
    pub mean: f32,
    log_step: f32,
    log_bend: f32,
    /// The variance of those logarithms that comes from missing samples.
    doubt: f32,
}

impl Block {
    pub const MISSING: Block =
        Block { mean: f32::NAN, log_step: f32::NAN, log_bend: f32::NAN, doubt: 0.0 };

    /// The block of the last `width` of `samples`.
    pub fn ending(samples: &[f32], width: usize, softening: &Softening) -> Block {
        let first = samples.len() - width;
        let mean = block_mean(samples, width);
        // At the edge of a long gap, the known steps all come from one part of the block, and
        // in a clean signal they need not resemble the others.
        if mean.is_nan() || !has_lead_in(samples, first) {
            return Block { mean, ..Block::MISSING };
        }
        let times = || first..samples.len();
        let (mean_step, _) = mean_of_most(times().map(|time| step(samples, time)));
        let (mean_bend, known) = mean_of_most(times().map(|time| bend(samples, time)));
        if known < width && has_edge_at_gap(samples, first - 2, softening) {
            return Block::MISSING;
        }
        Block {
            mean,
            log_step: (mean_step + softening.step).ln(),
            log_bend: (mean_bend + softening.bend).ln(),
            doubt: SAMPLING_VARIANCE * (1.0 / known.max(1) as f32 - 1.0 / width as f32),
        }
    }
}

/// Whether the two samples before `first`, which its bend needs, are known or bridged.
fn has_lead_in(samples: &[f32], first: usize) -> bool {
    let is_there = |time: usize| !samples[time].is_nan() || !bridge(samples, time).is_nan();
    first >= 2 && is_there(first - 2) && is_there(first - 1)
}

/// Whether one of the signal's usual sharp edges lies across or beside a missing sample, from the
/// time `first` on. No line can stand in for that sample, which may have been on either side of it.
fn has_edge_at_gap(samples: &[f32], first: usize, softening: &Softening) -> bool {
    let edges = LEAST_EDGE * softening.step / STEP_SOFTENING as f32..=softening.highest_edge;
    let mut missing = (first..samples.len()).filter(|&time| samples[time].is_nan());
    missing.any(|time| {
        let around = &samples[time.saturating_sub(2)..samples.len().min(time + 3)];
        known_steps(around).any(|step| edges.contains(&step))
    })
}

/// The size of the change from each known sample to the next.
fn known_steps(samples: &[f32]) -> impl Iterator<Item = f32> {
    let known = samples.iter().filter(|sample| !sample.is_nan());
    known.clone().zip(known.skip(1)).map(|(before, now)| (now - before).abs())
}

fn step(samples: &[f32], time: usize) -> f32 {
    match samples[..=time] {
        [.., before, now] => (now - before).abs(),
        _ => f32::NAN,
    }
}

fn bend(samples: &[f32], time: usize) -> f32 {
    match samples[..=time] {
        [.., earlier, before, now] => ((now - before) - (before - earlier)).abs(),
        _ => f32::NAN,
    }
}

/// The mean of the known values, or NaN if they are fewer than half, and their number.
fn mean_of_most(values: impl ExactSizeIterator<Item = f32>) -> (f32, usize) {
    let count = values.len();
    let mut sum = 0.0;
    let mut known = 0;
    for value in values.filter(|value| !value.is_nan()) {
        sum += value;
        known += 1;
    }
    let mean = if 2 * known >= count { sum / known as f32 } else { f32::NAN };
    (mean, known)
}

/// The mean of the last `width` of `samples`, with short gaps bridged, if half of them are known.
fn block_mean(samples: &[f32], width: usize) -> f32 {
    let first = samples.len() - width;
    let mut sum = 0.0;
    let mut missing = 0;
    for (time, &sample) in (first..).zip(&samples[first..]) {
        if sample.is_nan() {
            sum += bridge(samples, time);
            missing += 1;
        } else {
            sum += sample;
        }
    }
    if 2 * missing <= width { sum / width as f32 } else { f32::NAN }
}

/// What stands in for the missing sample at `time`: the line across a short gap, or the last known
/// value if the samples end within the gap, or else NaN.
fn bridge(samples: &[f32], time: usize) -> f32 {
    let is_known = |&index: &usize| !samples[index].is_nan();
    let Some(before) = (time.saturating_sub(LONGEST_BRIDGE)..time).rfind(is_known) else {
        return f32::NAN;
    };
    let latest = before + LONGEST_BRIDGE + 1;
    match (time..samples.len().min(latest + 1)).find(is_known) {
        Some(after) => {
            let share = (time - before) as f32 / (after - before) as f32;
            samples[before] + share * (samples[after] - samples[before])
        }
        None if samples.len() <= latest => samples[before],
        None => f32::NAN,
    }
}

/// Adds halves together, which the compiler does a vector at a time.
#[inline]
fn patch_mean(mut values: Patch) -> f32 {
    for half in [8, 4, 2, 1] {
        for place in 0..half {
            values[place] += values[place + half];
        }
    }
    values[0] / PATCH as f32
}

/// One value from each of the first [`PATCH`] of `items`.
#[inline]
fn patch_of<T>(items: &[T], value: impl Fn(&T) -> f32) -> Patch {
    let mut patch = [0.0; PATCH];
    for (place, item) in items[..PATCH].iter().enumerate() {
        patch[place] = value(item);
    }
    patch
}

/// The standard deviation of a patch's values.
#[inline]
pub(super) fn swing(patch: &Patch) -> f32 {
    let centre = patch_mean(*patch);
    patch_mean(patch_of(patch, |value| (value - centre).powi(2))).sqrt()
}

impl View {
    /// The patch of [`PATCH`] blocks, unless one of them is missing.
    pub fn patch(self, blocks: &[Block], softening: &Softening) -> Option<Patch> {
        let mut patch = match self {
            View::Shape | View::Level => patch_of(blocks, |block| block.mean),
            View::Steps => patch_of(blocks, |block| block.log_step),
            View::Bends => patch_of(blocks, |block| block.log_bend),
        };
        let centre = patch_mean(patch);
        if centre.is_nan() {
            return None;
        }
        if self == View::Shape {
            let gain = (swing(&patch).powi(2) + softening.swing.powi(2)).sqrt().recip();
            patch = patch_of(&patch, |value| (value - centre) * gain);
        }
        Some(patch)
    }

    /// The part of a patch's distance that its missing samples cannot account for.
    pub fn beyond_doubt(self, distance: f32, blocks: &[Block]) -> f32 {
        match self {
            View::Steps | View::Bends => {
                let doubt = patch_mean(patch_of(blocks, |block| block.doubt));
                (distance.powi(2) - doubt).max(0.0).sqrt()
            }
            View::Shape | View::Level => distance,
        }
    }
}

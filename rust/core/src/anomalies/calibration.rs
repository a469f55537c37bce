//! From distances to scores, on which 0 is typical and 1 is the edge of what is normal.

use super::memory::PATCH;
use super::statistics::{WILD_DEVIATIONS, mean, quantile};
use crate::Result;
use crate::workers::memory::collect;

/// The patches over which distances are smoothed. From 8 to 16, the accuracy is the same.
pub(super) const SMOOTHING: usize = 12;

/// The blocks that one score depends on.
pub(super) const REACH: usize = PATCH + SMOOTHING - 1;

/// Added to every tolerance, so that a signal that repeats exactly may still vary a little.
pub(super) const LEAST_TOLERANCE: f64 = 0.01;

/// An alarm takes this many times the tolerance. On stationary noise, that is what it takes for
/// false alarms to be thousands of samples apart, with thirty measures watching.
const HEADROOM: f64 = 4.0 / 3.0;

/// The peak of the distances, counted from the highest, that is taken to be surely normal.
const TRUSTED_PEAK: usize = 3;

/// The patches needed for each peak that counts. With fewer, a lesser peak would be just the flank
/// of a higher one.
const PATCHES_PER_PEAK: usize = 4 * REACH;

/// A peak more than this many times as high as the trusted one, and the leeway, is a glitch.
const GLITCH_RATIO: f64 = 3.0;

/// Where the highest peaks are set aside, the others may be exceeded by this factor.
const SUSPECT_MARGIN: f64 = 1.2;

/// What is known of the recording that a detector learns from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purity {
    /// It is normal, but for a glitch or two.
    Normal,
    /// It is the very recording in which anomalies are sought.
    Suspect,
}

/// What one measure is allowed, beyond what the normal data showed.
#[derive(Debug, Clone, Copy)]
pub(super) struct Allowance {
    /// Added to the tolerance.
    pub fixed: f64,
    /// The share of the typical value that is added to it.
    pub relative: f64,
    /// What a lone peak may have over the others before it counts as a glitch.
    pub leeway: f64,
    /// What the score is multiplied by.
    pub weight: f64,
}

/// The scale of one view's distances.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Calibration {
    /// The median of the smoothed distances within normal data.
    pub typical: f32,
    /// One over the excess that raises an alarm, or 0 for a view that is not used.
    pub sensitivity: f32,
}

impl Calibration {
    /// From the distances of normal patches in order of time, with one sequence for each phase of
    /// the blocks. One at least must have [`SMOOTHING`] of them. The alarm is set for the worst.
    pub fn learn(phases: &[Vec<f32>], allowance: Allowance, purity: Purity) -> Result<Calibration> {
        let mut typicals = Vec::new();
        let mut alarm: f64 = 0.0;
        for distances in phases.iter().filter(|distances| distances.len() >= SMOOTHING) {
            let windows = distances.windows(SMOOTHING);
            let smoothed = collect(windows.map(|window| smooth(window.iter().copied()).into()))?;
            let typical = quantile(&mut collect(smoothed.iter().copied())?, 0.5);
            let excess = greatest_normal_excess(smoothed, typical, allowance.leeway, purity);
            let margin = allowance.fixed + allowance.relative * typical + LEAST_TOLERANCE;
            alarm = alarm.max(typical + HEADROOM * (excess + margin));
            typicals.push(typical);
        }
        let typical = mean(typicals.into_iter());
        let sensitivity = allowance.weight / (alarm - typical);
        Ok(Calibration { typical: typical as f32, sensitivity: sensitivity as f32 })
    }

    /// The score of [`SMOOTHING`] distances in a row. A missing one counts as typical.
    pub fn score(&self, distances: impl Iterator<Item = f32>) -> f32 {
        let filled = distances.map(|value| if value.is_nan() { self.typical } else { value });
        (smooth(filled) - self.typical) * self.sensitivity
    }
}

/// The root of the mean square of [`SMOOTHING`] distances.
fn smooth(distances: impl Iterator<Item = f32>) -> f32 {
    (distances.map(|distance| distance * distance).sum::<f32>() / SMOOTHING as f32).sqrt()
}

/// How far over `typical` the smoothed distances rise, where they are not anomalies themselves.
fn greatest_normal_excess(smoothed: Vec<f64>, typical: f64, leeway: f64, purity: Purity) -> f64 {
    let spare_peaks = (smoothed.len() / PATCHES_PER_PEAK).min(TRUSTED_PEAK - 1);
    match purity {
        Purity::Normal => {
            let peaks = highest_peaks(smoothed, 1 + spare_peaks, typical);
            let trusted = peaks[peaks.len() - 1];
            let leeway = if peaks[0] > WILD_DEVIATIONS { 0.0 } else { leeway };
            (peaks[0] - typical).min(GLITCH_RATIO * (trusted - typical) + leeway)
        }
        // Twice as many peaks are set aside, and always one, since anomalies are expected.
        Purity::Suspect => {
            let peaks = highest_peaks(smoothed, 2 + 2 * spare_peaks, typical);
            SUSPECT_MARGIN * (peaks[peaks.len() - 1] - typical)
        }
    }
}

/// The highest value, and up to `count - 1` more over `typical` that share no block with a higher.
fn highest_peaks(mut values: Vec<f64>, count: usize, typical: f64) -> Vec<f64> {
    let mut peaks = Vec::new();
    while peaks.len() < count {
        let highest = values.iter().copied().enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((place, peak)) = highest.filter(|&(_, peak)| peak >= typical) else { break };
        peaks.push(peak);
        let end = values.len().min(place + REACH);
        values[place.saturating_sub(REACH - 1)..end].fill(f64::NEG_INFINITY);
    }
    peaks
}

//! From distances to scores, on which 0 is typical and 1 is the edge of what is normal.

use super::memory::PATCH;
use super::statistics::quantile;
use crate::Result;
use crate::workers::memory::collect;

/// The patches over which distances are smoothed. From 8 to 16, the accuracy is the same.
pub(super) const SMOOTHING: usize = 12;

/// The blocks that one score depends on.
pub(super) const REACH: usize = PATCH + SMOOTHING - 1;

/// Added to every tolerance, so that a signal that repeats exactly may still vary a little.
pub(super) const LEAST_TOLERANCE: f64 = 0.01;

/// The greatest distance within a few spans of normal data understates the greatest to come. This
/// many typical distances, over the root of the number of spans, are added to the tolerance. It is
/// the least that keeps false alarms well under 1% on the UCR anomaly archive.
const SAMPLING_MARGIN: f64 = 1.5;

/// What is known of the recording that a detector learns from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purity {
    /// It is normal, but for a glitch or two.
    Normal,
    /// It is the very recording in which anomalies are sought.
    Suspect,
}

impl Purity {
    /// The peak of the distances that is surely normal, counted from the highest, and how many
    /// times its height a normal peak can reach.
    fn trusted_peak(self) -> (usize, f64) {
        match self {
            Purity::Normal => (3, 3.0),
            Purity::Suspect => (4, 1.0),
        }
    }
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
    /// From the distances of normal patches, in order of time and at least [`SMOOTHING`] of them.
    /// `margin` is added to the tolerance.
    pub fn learn(distances: &[f32], margin: f64, purity: Purity) -> Result<Calibration> {
        let windows = distances.windows(SMOOTHING);
        let smoothed = collect(windows.map(|window| smooth(window.iter().copied()).into()))?;
        let typical = quantile(&mut collect(smoothed.iter().copied())?, 0.5);
        let (rank, headroom) = purity.trusted_peak();
        let peaks = highest_peaks(smoothed, rank, typical);
        let trusted = peaks[peaks.len() - 1];
        let excess = (peaks[0] - typical).min(headroom * (trusted - typical));
        let spans = distances.len() as f64 / PATCH as f64;
        let sampling = SAMPLING_MARGIN * typical / spans.sqrt();
        let tolerance = excess + sampling + margin + LEAST_TOLERANCE;
        Ok(Calibration { typical: typical as f32, sensitivity: tolerance.recip() as f32 })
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

//! Filling gaps with straight lines.

use crate::{Error, Place, Result};

/// A sample that is not missing, at the edge of a gap.
#[derive(Debug, Clone, Copy)]
pub(super) struct Anchor {
    pub time: usize,
    pub value: f64,
}

/// The nearest samples that are not missing, on either side of a piece of a series.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Neighbours {
    pub before: Option<Anchor>,
    pub after: Option<Anchor>,
}

/// Refuses the first value that is not finite, passing over NaN if `gaps_allowed`.
pub(super) fn check_finite(values: &[f64], start: Place, gaps_allowed: bool) -> Result<()> {
    let is_refused = |value: f64| value.is_infinite() || (value.is_nan() && !gaps_allowed);
    match values.iter().copied().enumerate().find(|&(_, value)| is_refused(value)) {
        Some((offset, value)) => {
            Err(Error::non_finite(value, Place { position: start.position + offset, ..start }))
        }
        None => Ok(()),
    }
}

/// The error for a channel that is one long gap.
pub(super) fn all_missing(start: Place) -> Error {
    let advice = "the whole channel is NaN, so there is nothing to fill its gaps from";
    Error::BadValue { value: f64::NAN, place: start, advice }
}

/// Fills each NaN linearly between its neighbours, and at the ends with the nearest value.
/// Values that are all NaN stay so.
pub(crate) fn interpolate(values: &mut [f64]) {
    interpolate_piece(values, 0, Neighbours::default());
}

/// [`interpolate`], for the piece of a series from the time `start`.
pub(super) fn interpolate_piece(values: &mut [f64], start: usize, neighbours: Neighbours) {
    let mut before = neighbours.before;
    let mut gap_start = 0;
    for offset in 0..values.len() {
        if values[offset].is_nan() {
            continue;
        }
        let after = Some(Anchor { time: start + offset, value: values[offset] });
        if gap_start < offset {
            fill_gap(&mut values[gap_start..offset], start + gap_start, before, after);
        }
        before = after;
        gap_start = offset + 1;
    }
    fill_gap(&mut values[gap_start..], start + gap_start, before, neighbours.after);
}

fn fill_gap(gap: &mut [f64], start: usize, before: Option<Anchor>, after: Option<Anchor>) {
    match (before, after) {
        (Some(before), Some(after)) => fill_line(gap, start, before, after),
        (Some(only), None) | (None, Some(only)) => gap.fill(only.value),
        (None, None) => {}
    }
}

fn fill_line(gap: &mut [f64], start: usize, before: Anchor, after: Anchor) {
    for (time, value) in (start..).zip(gap) {
        *value = on_line(before.value, after.value, time - before.time, after.time - before.time);
    }
}

/// The point `step` of `steps` along the line from `before` to `after`. It is always finite.
#[inline]
pub(crate) fn on_line(before: f64, after: f64, step: usize, steps: usize) -> f64 {
    // The rise from one value to the other can overflow, but half of it cannot.
    let half_slope = (after / 2.0 - before / 2.0) / steps as f64;
    let half_rise = half_slope * step as f64;
    let value = before + 2.0 * half_rise;
    if value.is_finite() { value } else { before + half_rise + half_rise }
}

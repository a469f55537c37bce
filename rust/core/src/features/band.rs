//! Patches along one band of the fields, and the filters' responses to them.

use fearless_simd::{f32x16, prelude::*};

use super::views::{Polar, View};
use crate::fields::gaf::{difference, summation};

const SIDE: usize = 4;

/// The pixels in a patch.
pub const TAPS: usize = SIDE * SIDE;

/// The fields that a band is read from: GASF, GADF and the recurrence distances.
pub const FIELDS: usize = 3;

/// The filters for each field of a band.
pub const FILTERS: usize = 32;

/// Positions are taken this many at a time, which keeps all that follows in the first-level cache.
pub(super) const STRIP: usize = 48;

/// Positions whose responses are held in registers together.
const HELD: usize = 6;

/// A value for each filter, as two vectors.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(super) struct PerFilter(pub [[f32; 16]; 2]);

impl PerFilter {
    #[inline(always)]
    pub fn half<S: Simd>(&self, simd: S, half: usize) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0[half])
    }
}

/// A path for a 4 × 4 patch, parallel to the diagonal of a field F. At time t, its pixel (u, v)
/// is F(t + u d, t + (lag + v) d) for the dilation d. The patch is centred on t, and times
/// beyond the series repeat its ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Band {
    /// The channels that give the field's rows and its columns. Two make it a cross field.
    pub channels: [usize; 2],
    /// What the field is taken of.
    pub view: View,
    /// The time between neighbouring pixels of the patch, and the width of the view.
    pub dilation: usize,
    /// The distance of the patch from the diagonal, in dilations.
    pub lag: usize,
}

/// Evenly spaced times.
#[derive(Clone, Copy)]
pub(super) struct Times {
    pub first: usize,
    pub step: usize,
    pub count: usize,
}

impl Times {
    /// Times `step` apart, centred in a series.
    pub fn every(step: usize, length: usize) -> Times {
        Times { first: (length - 1) % step / 2, step, count: length.div_ceil(step) }
    }

    /// These times, at most [`STRIP`] at once.
    pub fn strips(self) -> impl Iterator<Item = Times> {
        (0..self.count).step_by(STRIP).map(move |done| Times {
            first: self.first + done * self.step,
            count: STRIP.min(self.count - done),
            ..self
        })
    }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Row([f32; STRIP]);

/// The working memory for one strip of a band.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Strip {
    /// The angles of the patch's rows, and then of its columns.
    cos: [Row; 2 * SIDE],
    sin: [Row; 2 * SIDE],
    pixels: [Row; TAPS],
    responses: [PerFilter; STRIP],
}

impl Default for Strip {
    fn default() -> Self {
        bytemuck::Zeroable::zeroed()
    }
}

impl Strip {
    /// Fetches the angles under the patch at each of `times`.
    #[inline(always)]
    pub fn gather(&mut self, band: &Band, [rows, columns]: [&Polar; 2], times: Times) {
        let centre = (band.lag + SIDE - 1) * band.dilation / 2;
        for (line, (cos, sin)) in self.cos.iter_mut().zip(&mut self.sin).enumerate() {
            let (view, place) = match line.checked_sub(SIDE) {
                None => (rows, line),
                Some(column) => (columns, band.lag + column),
            };
            let start = times.first + place * band.dilation;
            let last = view.cos.len() - 1;
            let (all_cos, all_sin) = (&view.cos[..=last], &view.sin[..=last]);
            if times.step == 1 && start >= centre && start - centre + STRIP <= last + 1 {
                cos.0.copy_from_slice(&all_cos[start - centre..][..STRIP]);
                sin.0.copy_from_slice(&all_sin[start - centre..][..STRIP]);
                continue;
            }
            for k in 0..times.count.min(STRIP) {
                let time = (start + k * times.step).saturating_sub(centre).min(last);
                (cos.0[k], sin.0[k]) = (all_cos[time], all_sin[time]);
            }
        }
    }

    /// The responses of one field's filters at the first `count` times gathered.
    #[inline(always)]
    pub fn respond<S: Simd>(
        &mut self,
        simd: S,
        field: usize,
        weights: &[PerFilter; TAPS],
        count: usize,
    ) -> &[PerFilter] {
        for (tap, pixels) in self.pixels.iter_mut().enumerate() {
            let (row, column) = (tap / SIDE, SIDE + tap % SIDE);
            for (part, pixels) in pixels.0.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                let lines = [&self.cos[row], &self.sin[row], &self.cos[column], &self.sin[column]];
                let c0 = f32x16::from_slice(simd, &lines[0].0[16 * part..][..16]);
                let s0 = f32x16::from_slice(simd, &lines[1].0[16 * part..][..16]);
                let c1 = f32x16::from_slice(simd, &lines[2].0[16 * part..][..16]);
                let s1 = f32x16::from_slice(simd, &lines[3].0[16 * part..][..16]);
                let values = match field {
                    0 => summation((c0, s0), (c1, s1)),
                    1 => difference((c0, s0), (c1, s1)),
                    _ => (c0 - c1).abs(),
                };
                values.store_array(pixels);
            }
        }
        let groups = self.responses.as_chunks_mut::<HELD>().0.iter_mut().enumerate();
        for (group, responses) in groups.take(count.div_ceil(HELD)) {
            for half in 0..2 {
                let mut sums = [f32x16::splat(simd, 0.0); HELD];
                for (weights, pixels) in weights.iter().zip(&self.pixels) {
                    let (weights, pixels) =
                        (weights.half(simd, half), &pixels.0[group * HELD..][..HELD]);
                    for k in 0..HELD {
                        sums[k] = weights.mul_add(pixels[k], sums[k]);
                    }
                }
                for k in 0..HELD {
                    sums[k].store_array(&mut responses[k].0[half]);
                }
            }
        }
        &self.responses[..count]
    }
}

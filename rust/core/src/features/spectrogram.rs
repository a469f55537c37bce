//! A logarithmic spectrogram, whose frequencies a bank reads as it would read channels.

use std::f32::consts::PI;
use std::sync::Arc;

use realfft::num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};

use super::source::Signal;
use crate::Result;
use crate::error::ensure;
use crate::simd::vectorized;

const LONGEST_FRAME: usize = 1 << 16;

/// Power under this share of the series' mean counts as silence, whose logarithm is only noise.
const SILENCE: f32 = 1e-4;

/// The power of a signal in some ranges of frequency, frame by frame, as logarithms.
///
/// A frame loses its mean and is tapered by a Hann window. The power is taken over the mean of the
/// whole series, so the signal's gain does not count.
#[derive(Clone)]
pub struct Spectrogram {
    hop: usize,
    /// The first bin of each range, and the end of the last.
    edges: Vec<usize>,
    taper: Vec<f32>,
    transform: Arc<dyn RealToComplex<f32>>,
}

/// Reusable memory for one frame.
#[derive(Clone, Default)]
pub(super) struct FrameBuffers {
    levels: Vec<f64>,
    tapered: Vec<f32>,
    bins: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Spectrogram {
    /// Takes the samples in a frame and from one frame to the next, and the edges of the ranges,
    /// in cycles a frame.
    pub fn new(frame: usize, hop: usize, edges: &[usize]) -> Result<Spectrogram> {
        let is_sound = (2..=LONGEST_FRAME).contains(&frame)
            && (1..=frame).contains(&hop)
            && edges.len() > 1
            && edges.is_sorted_by(|a, b| a < b)
            && edges[edges.len() - 1] <= frame / 2 + 1;
        ensure!(is_sound, "a spectrogram's frame, hop or edges are out of range");
        let hann = |time: usize| (PI * (time + 1) as f32 / (frame + 1) as f32).sin().powi(2);
        Ok(Spectrogram {
            hop,
            edges: edges.to_vec(),
            taper: (0..frame).map(hann).collect(),
            transform: RealFftPlanner::new().plan_fft_forward(frame),
        })
    }

    /// The number of ranges of frequency.
    pub(super) fn ranges(&self) -> usize {
        self.edges.len() - 1
    }

    pub(super) fn frame(&self) -> usize {
        self.taper.len()
    }

    pub(super) fn hop(&self) -> usize {
        self.hop
    }

    /// The frames in a series. One that is shorter than a frame is padded with its mean.
    pub(super) fn frames(&self, length: usize) -> usize {
        length.saturating_sub(self.frame()) / self.hop + 1
    }

    /// Fills `out`, of shape (ranges, frames), from a standardised signal.
    pub(super) fn write(
        &self,
        signal: &Signal,
        buffers: &mut FrameBuffers,
        out: &mut [f32],
    ) -> Result<()> {
        let frames = out.len() / self.ranges();
        buffers.levels.resize(self.frame().min(signal.samples.len()), 0.0);
        buffers.tapered.resize(self.frame(), 0.0);
        buffers.bins.resize(self.transform.complex_len(), Complex32::ZERO);
        buffers.scratch.resize(self.transform.get_scratch_len(), Complex32::ZERO);

        let mut total = 0.0;
        for number in 0..frames {
            self.transform_frame(signal, number * self.hop, buffers)?;
            for (range, edges) in self.edges.windows(2).enumerate() {
                let bins = &buffers.bins[edges[0]..edges[1]];
                let power: f32 = bins.iter().map(Complex32::norm_sqr).sum();
                out[range * frames + number] = power / bins.len() as f32;
                total += f64::from(power);
            }
        }
        let bins = self.edges[self.ranges()] - self.edges[0];
        let mean = ((total / (frames * bins) as f64) as f32).max(f32::MIN_POSITIVE);
        for power in out {
            *power = (*power / mean + SILENCE).ln();
        }
        Ok(())
    }

    fn transform_frame(
        &self,
        signal: &Signal,
        start: usize,
        FrameBuffers { levels, tapered, bins, scratch }: &mut FrameBuffers,
    ) -> Result<()> {
        signal.copy_levels(start, levels);
        vectorized!(_ => centre_and_taper(levels, &self.taper, tapered));
        let outcome = self.transform.process_with_scratch(tapered, bins, scratch);
        ensure!(outcome.is_ok(), "a frame does not match its Fourier transform");
        Ok(())
    }
}

#[inline(always)]
fn centre_and_taper(levels: &[f64], taper: &[f32], out: &mut [f32]) {
    // Sums in eight lanes, which the compiler turns into vectors.
    let mut sums = [0.0; 8];
    for lanes in levels.chunks(8) {
        for (sum, level) in sums.iter_mut().zip(lanes) {
            *sum += level;
        }
    }
    let mean = sums.iter().sum::<f64>() / levels.len() as f64;
    for ((out, level), weight) in out.iter_mut().zip(levels).zip(taper) {
        *out = (level - mean) as f32 * weight;
    }
    out[levels.len()..].fill(0.0);
}

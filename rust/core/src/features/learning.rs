//! What a bank learns from training series: each band's limits, and each filter's bias.

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::aspect::Cursor;
use super::band::{Band, FIELDS, FILTERS, Limits, Times};
use super::bank::check_layout;
use super::input::{Input, InputBuffers};
use super::patches::Path;
use super::pooling::minus_one_where;
use super::responses::{Filters, LANES, PerFilter, ROUNDING, Responder, Visitor};
use super::source::Signal;
use crate::error::ensure;
use crate::series::{Batch, Extent, RankScratch, select_ranks};
use crate::simd::vectorized;
use crate::workers::memory::{self, TryGrow};
use crate::{Result, Workers};

/// The share of the training values at each end that an aspect's limits leave out.
const CLIPPED: f64 = 0.001;

/// Limits are learnt from about this many values of an aspect, at most.
const LIMIT_VALUES: usize = 1 << 14;

/// The series that biases are learnt from, and the times in each. A bias is a random quantile, so
/// it need not be exact.
const BIAS_SERIES: usize = 12;
const BIAS_TIMES: usize = 24;

/// The nanoseconds that one band takes for its biases, and for each sample.
const BIAS_COST: usize = 30_000;
const SAMPLE_COST: usize = 3;

/// The random choices that learning is given.
#[derive(Debug, Clone, Copy)]
pub struct Draws<'a> {
    /// For each band, how far its lower limits lie below the training values, as a share of their
    /// range. No field tells a cosine from its negative, so bands must differ in what maps to 0.
    pub margins: &'a [f64],
    /// For each filter, the quantile of its responses that becomes its bias.
    pub quantiles: &'a [f32],
}

/// Returns each band's limits, and the biases, of shape (bands, fields, filters).
///
/// The limits come from all of `batch`, and the biases from its first few series. `weights` has
/// the shape (bands, fields, taps, filters).
pub fn learn(
    input: &Input,
    bands: &[Band],
    weights: &[f32],
    Draws { margins, quantiles }: Draws,
    batch: &Batch,
    workers: &Workers,
) -> Result<(Vec<Limits>, Vec<f32>)> {
    check_layout(input, bands, weights)?;
    ensure!(quantiles.len() == bands.len() * FIELDS * FILTERS, "each filter needs a quantile");
    ensure!(margins.len() == bands.len(), "each band needs a margin");
    ensure!(batch.count() > 0, "limits cannot be learnt from no series");
    let mut buffers = memory::filled(InputBuffers::default(), batch.count())?;
    let mut sample = memory::collect(buffers.iter().map(|_| Vec::new()))?;
    let cost = SAMPLE_COST * batch.count() * input.sources().len() * batch.longest();
    let tasks = sample.iter_mut().zip(&mut buffers).enumerate();
    workers.run(cost, tasks, |(), (index, (signals, buffers)), _| {
        *signals = input.read(batch, index, buffers)?;
        Ok(())
    })?;

    let mut limits = vec![Limits::default(); bands.len()];
    let mut biases = memory::zeros::<f32>(quantiles.len())?;
    let tasks = limits.iter_mut().zip(biases.chunks_exact_mut(FIELDS * FILTERS)).enumerate();
    let cost = bands.len()
        * (BIAS_COST + SAMPLE_COST * batch.count() * input.signal_length(batch.longest()));
    let work = |learner: &mut Learner, number: usize, limits: &mut Limits, biases: &mut [f32]| {
        let band = &bands[number];
        *limits = learner.limits(band, &sample)?;
        for [least, greatest] in limits.iter_mut() {
            *least -= margins[number] * (*greatest - *least);
        }
        let filters = Filters::of_band(&weights[number * Filters::PER_BAND..]);
        learner.collect_responses(band, limits, &filters, &sample)?;
        learner.biases(&quantiles[number * FIELDS * FILTERS..], biases);
        Ok(())
    };
    workers.run(cost, tasks, |learner, (number, (limits, biases)), _| {
        work(learner, number, limits, biases)
    })?;
    Ok((limits, biases))
}

/// One thread's working memory.
#[derive(Default)]
struct Learner {
    values: Vec<f64>,
    ranks: RankScratch,
    responder: Responder,
    responses: Collection,
}

impl Learner {
    fn limits(&mut self, band: &Band, sample: &[Vec<Signal>]) -> Result<Limits> {
        let rows = self.limits_of(band, band.signals[0], sample)?;
        if band.is_cross() {
            Ok([rows, self.limits_of(band, band.signals[1], sample)?])
        } else {
            Ok([rows, rows])
        }
    }

    fn limits_of(
        &mut self,
        band: &Band,
        signal: usize,
        sample: &[Vec<Signal>],
    ) -> Result<[f64; 2]> {
        let points: usize = sample.iter().map(|signals| signals[signal].samples.len()).sum();
        let step = points.div_ceil(LIMIT_VALUES);
        self.values.clear();
        for (index, signals) in sample.iter().enumerate() {
            let signal = &signals[signal];
            let times = staggered(step, signal.samples.len(), index, sample.len());
            let start = self.values.len();
            self.values.try_resize(start + times.count, 0.0)?;
            let mut cursor = Cursor::new(band.aspect, band.dilation);
            vectorized!(_ => cursor.read(signal, times, &mut self.values[start..]));
        }
        let extent = Extent::of(&self.values).unwrap_or_default();
        let clipped = (CLIPPED * self.values.len() as f64) as usize;
        let ranks = [clipped, self.values.len() - 1 - clipped];
        let mut ends = Vec::new();
        select_ranks(&self.values, extent, ranks.into_iter(), &mut self.ranks, &mut ends)?;
        // Rare spikes on a flat line are all that there is to see, so they are not clipped.
        Ok(if ends[0] < ends[1] { [ends[0], ends[1]] } else { [extent.min, extent.max] })
    }

    fn collect_responses(
        &mut self,
        band: &Band,
        limits: &Limits,
        filters: &[Filters; FIELDS],
        sample: &[Vec<Signal>],
    ) -> Result<()> {
        let Learner { responder, responses, .. } = self;
        responses.0.iter_mut().for_each(Vec::clear);
        let few = &sample[..sample.len().min(BIAS_SERIES)];
        for (index, signals) in few.iter().enumerate() {
            let path = Path { band, limits, signals };
            let step = path.length().div_ceil(BIAS_TIMES);
            let times = staggered(step, path.length(), index, few.len());
            vectorized!(simd => responder.walk(simd, &path, filters, times, responses))?;
        }
        Ok(())
    }

    fn biases(&self, quantiles: &[f32], out: &mut [f32]) {
        let fields = quantiles.as_chunks().0.iter().zip(out.as_chunks_mut::<FILTERS>().0);
        for (responses, (&quantiles, out)) in self.responses.0.iter().zip(fields) {
            let quantiles = PerFilter(quantiles);
            for (half, out) in out.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                *out = vectorized!(simd => select_quantiles(simd, responses, &quantiles, half));
            }
            // A response that equals its bias but for rounding leaves the filter off.
            *out = out.map(|response| response + ROUNDING);
        }
    }
}

/// Times `step` apart, which start later in each of `count` series so that they differ.
fn staggered(step: usize, length: usize, index: usize, count: usize) -> Times {
    Times { first: (index * step / count) as i64, step, count: length.div_ceil(step) }
}

/// The visitor that keeps every response.
#[derive(Default)]
struct Collection([Vec<PerFilter>; FIELDS]);

impl Visitor for Collection {
    #[inline(always)]
    fn visit<S: Simd>(&mut self, _: S, field: usize, _: usize, responses: &[PerFilter]) {
        self.0[field].extend_from_slice(responses);
    }
}

/// The float at a place in the order of all floats, in which a negative one's bits count down.
#[inline(always)]
fn float_at<S: Simd>(place: i32x16<S>) -> f32x16<S> {
    (place ^ ((place >> 31) & i32::MAX)).bitcast()
}

/// For half of the filters, each one's response at its own quantile. That is the greatest float
/// with no more responses below it than the quantile's rank. The filters' searches for it go a bit
/// at a time and side by side, which is many times as fast as a selection for each.
#[inline(always)]
fn select_quantiles<S: Simd>(
    simd: S,
    responses: &[PerFilter],
    quantiles: &PerFilter,
    half: usize,
) -> [f32; LANES] {
    let count = responses.len() as f32;
    let rank: i32x16<S> = (quantiles.half(simd, half) * count).floor().min(count - 1.0).to_int();
    // The first bit is the sign. No response is so large that the search could meet a NaN.
    let mut found = i32x16::splat(simd, i32::MIN);
    for bit in (0..i32::BITS).rev() {
        let trial = found ^ (1 << bit);
        let level = float_at(trial);
        let mut below = i32x16::splat(simd, 0);
        for response in responses {
            below -= minus_one_where(simd, response.half(simd, half).simd_lt(level));
        }
        found = below.simd_le(rank).select(trial, found);
    }
    float_at(found).to_array()
}

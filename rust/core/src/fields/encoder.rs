//! Encoding a batch.

use std::cell::Cell;
use std::ops::Range;

use super::mtf;
use super::options::{Field, Options};
use super::pixel::Pixel;
use super::summary::Summary;
use crate::error::ensure;
use crate::series::counts::Counter;
use crate::series::segments::Segments;
use crate::series::{Batch, Samples};
use crate::workers::{Cancellation, TASK};
use crate::{Result, Workers};

/// The greatest side of an image, at which one takes 64 GiB as `u8`.
pub const MAX_SIDE: usize = 1 << 18;

/// A large image is drawn in strips of rows that each compute about this many values, and can be
/// interrupted between them.
const STRIP: usize = 1 << 18;

/// Threads that share an image cut it into about this many strips, of sizes within these bounds.
const SHARED_STRIPS: usize = 6;
const SMALLEST_SHARED_STRIP: usize = STRIP / 16;
const LARGEST_SHARED_STRIP: usize = 4 * STRIP;

/// With fewer summaries than this for each extra thread, whole images would not balance the load.
const SUMMARIES_PER_THREAD: usize = 4;

// Rough costs, timed on one core with AVX-512. They only decide how the work is shared.
const NANOSECONDS_PER_SUMMARY: usize = 100;
const NANOSECONDS_PER_BINNED_POINT: usize = 3;
const REDUCED_POINTS_PER_NANOSECOND: usize = 2;
const PIXELS_PER_NANOSECOND: usize = 2;

/// Checked [`Options`] for series of a given number of channels.
#[derive(Debug, Clone)]
pub struct Encoder {
    options: Options,
    channels: usize,
}

/// One thread's working memory for drawing.
#[derive(Default)]
struct Scratch {
    buffer: Vec<f64>,
    summary: Summary,
}

thread_local! {
    /// Kept between small calls, which would otherwise spend a third of their time allocating.
    static SPARE: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

/// Some rows of one field, and their place in the output.
struct FieldStrip<'a, P> {
    field: Field,
    rows: Range<usize>,
    pixels: &'a mut [P],
}

impl Encoder {
    /// Checks the options.
    pub fn new(options: Options, channels: usize) -> Result<Encoder> {
        let size = options.size;
        ensure!(
            (1..=MAX_SIDE).contains(&size),
            option = "image_size",
            "must be from 1 to {MAX_SIDE}, got {size}"
        );
        ensure!(channels > 0, "the input is empty: it has no channels");
        options.check(channels)?;
        Ok(Encoder { options, channels })
    }

    /// The options.
    #[inline]
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The number of channels that a series must have.
    #[inline]
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The side of the images. A delay embedding makes it less than [`Options::size`].
    #[inline]
    pub fn side(&self) -> usize {
        self.options.size - (self.options.dimension - 1) * self.options.delay
    }

    /// The number of images per series.
    #[inline]
    pub fn planes(&self) -> usize {
        self.summaries() * self.options.fields.len()
    }

    /// The number of pixels per series.
    #[inline]
    pub fn pixels(&self) -> usize {
        self.planes().saturating_mul(self.side() * self.side())
    }

    /// The number of summaries per series: one per channel, or one in all for a joint plot.
    #[inline]
    fn summaries(&self) -> usize {
        if self.options.joint { 1 } else { self.channels }
    }

    /// The number of pixels that are drawn from one summary.
    #[inline]
    fn pixels_per_summary(&self) -> usize {
        self.options.fields.len().saturating_mul(self.side() * self.side())
    }

    /// The number of values that go into a pixel: one for each axis of each channel's state.
    #[inline]
    fn values_per_pixel(&self) -> usize {
        let channels = if self.options.joint { self.channels } else { 1 };
        self.options.dimension * channels
    }

    /// Roughly the nanoseconds that it takes to summarise one channel.
    fn summary_cost(&self, length: usize) -> usize {
        let mut cost = NANOSECONDS_PER_SUMMARY + length / REDUCED_POINTS_PER_NANOSECOND;
        if self.options.has(Field::Mtf) {
            let bins = self.options.binning.count();
            cost += NANOSECONDS_PER_BINNED_POINT * length + bins * (bins + self.side());
        }
        cost
    }

    /// Roughly the nanoseconds that it takes to draw from one summary.
    pub(crate) fn drawing_cost(&self) -> usize {
        self.pixels_per_summary().saturating_mul(self.values_per_pixel()) / PIXELS_PER_NANOSECOND
    }

    /// Checks a batch's channels, and that `out_len` values are `each` for every series.
    pub(crate) fn check_shapes(&self, batch: &Batch, out_len: usize, each: usize) -> Result<()> {
        let given = batch.channels();
        let wanted = self.channels;
        ensure!(given == wanted, "the input has {given} channels, but {wanted} are expected");
        ensure!(batch.count().checked_mul(each) == Some(out_len), "out has the wrong size");
        Ok(())
    }

    /// Fills `out`, of shape (series, planes, side, side). A channel's fields lie side by side.
    pub fn encode<P: Pixel>(&self, batch: &Batch, out: &mut [P], workers: &Workers) -> Result<()> {
        self.check_shapes(batch, out.len(), self.pixels())?;
        let summaries = batch.count() * self.summaries();
        let summarising = self.summary_cost(batch.longest());
        let drawing = self.drawing_cost();
        let cost = summarising.saturating_add(drawing);
        if summaries.saturating_mul(cost) < TASK {
            return self.encode_briefly(batch, out);
        }
        let extra_threads = workers.threads_for(drawing) - 1;
        if drawing > summarising && summaries < SUMMARIES_PER_THREAD * extra_threads {
            return self.encode_in_shared_strips(batch, out, workers);
        }
        workers.fill_rows(
            out,
            self.pixels_per_summary(),
            cost,
            |scratch, index, out, cancellation| {
                self.encode_one(batch, index, scratch, out, cancellation)
            },
        )
    }

    /// For work that is too brief for threads or interruptions.
    fn encode_briefly<P: Pixel>(&self, batch: &Batch, out: &mut [P]) -> Result<()> {
        let mut scratch = SPARE.take().unwrap_or_default();
        for (index, out) in out.chunks_exact_mut(self.pixels_per_summary()).enumerate() {
            self.encode_one(batch, index, &mut scratch, out, &Cancellation::unchecked())?;
        }
        SPARE.set(Some(scratch));
        Ok(())
    }

    /// For a few large images, each of which all the threads draw together.
    fn encode_in_shared_strips<P: Pixel>(
        &self,
        batch: &Batch,
        out: &mut [P],
        workers: &Workers,
    ) -> Result<()> {
        let values = self.pixels_per_summary().saturating_mul(self.values_per_pixel());
        let strip_size =
            (values / SHARED_STRIPS).clamp(SMALLEST_SHARED_STRIP, LARGEST_SHARED_STRIP);
        let mut scratch = Scratch::default();
        for (index, out) in out.chunks_exact_mut(self.pixels_per_summary()).enumerate() {
            workers.alone(|cancellation| {
                self.summarise::<P>(batch, index, &mut scratch, cancellation)
            })?;
            workers.run(self.drawing_cost(), self.strips(strip_size, out), |(), strip, _| {
                scratch.summary.draw(strip.field, strip.rows, strip.pixels);
                Ok(())
            })?;
        }
        Ok(())
    }

    #[inline]
    fn encode_one<P: Pixel>(
        &self,
        batch: &Batch,
        index: usize,
        scratch: &mut Scratch,
        out: &mut [P],
        cancellation: &Cancellation,
    ) -> Result<()> {
        self.summarise::<P>(batch, index, scratch, cancellation)?;
        self.draw(&scratch.summary, out, cancellation)
    }

    /// Computes the summary with a given number, counting through the whole batch.
    #[inline]
    fn summarise<P: Pixel>(
        &self,
        batch: &Batch,
        index: usize,
        scratch: &mut Scratch,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let Scratch { buffer, summary } = scratch;
        let Encoder { options, channels } = self;
        if !options.joint {
            return batch.with_samples(
                index / channels,
                index % channels,
                buffer,
                cancellation,
                #[inline(always)]
                |samples| summary.compute::<P>(options, samples, cancellation),
            );
        }
        for channel in 0..*channels {
            batch.with_samples(index, channel, buffer, cancellation, |samples| {
                summary.add_to_joint::<P>(options, samples, *channels, cancellation)
            })?;
        }
        Ok(())
    }

    /// Cuts one summary's images into strips that each compute about `size` values.
    fn strips<'a, P>(
        &'a self,
        size: usize,
        out: &'a mut [P],
    ) -> impl Iterator<Item = FieldStrip<'a, P>> {
        let side = self.side();
        let height = size.div_ceil(side * self.values_per_pixel());
        let planes = self.options.fields.iter().zip(out.chunks_exact_mut(side * side));
        planes.flat_map(move |(&field, plane)| {
            let strips = (0..side).step_by(height).zip(plane.chunks_mut(height * side));
            strips.map(move |(top, pixels)| FieldStrip {
                field,
                rows: top..side.min(top + height),
                pixels,
            })
        })
    }

    /// Draws all the images of one summary.
    #[inline]
    pub(crate) fn draw<P: Pixel>(
        &self,
        summary: &Summary,
        out: &mut [P],
        cancellation: &Cancellation,
    ) -> Result<()> {
        let side = self.side();
        if out.len().saturating_mul(self.values_per_pixel()) <= STRIP {
            for (plane, &field) in self.options.fields.iter().enumerate() {
                summary.draw(field, 0..side, &mut out[plane * side * side..][..side * side]);
            }
            return Ok(());
        }
        for strip in self.strips(STRIP, out) {
            cancellation.check()?;
            summary.draw(strip.field, strip.rows, strip.pixels);
        }
        Ok(())
    }

    /// Fills `out`, of shape (series, channels, bins, bins), with the transition matrices.
    pub fn transition_matrices(
        &self,
        batch: &Batch,
        out: &mut [f64],
        workers: &Workers,
    ) -> Result<()> {
        let bins = self.options.binning.count();
        let channels = self.channels;
        self.check_shapes(batch, out.len(), channels * bins * bins)?;
        let cost = NANOSECONDS_PER_BINNED_POINT * batch.longest() + bins * bins;
        workers.fill_rows(
            out,
            bins * bins,
            cost,
            |scratch: &mut (_, _), index, matrix, cancellation| {
                let (buffer, counter) = scratch;
                batch.with_samples(
                    index / channels,
                    index % channels,
                    buffer,
                    cancellation,
                    |samples| self.transition_matrix(samples, counter, matrix, cancellation),
                )
            },
        )
    }

    fn transition_matrix(
        &self,
        samples: &dyn Samples,
        counter: &mut Counter,
        matrix: &mut [f64],
        cancellation: &Cancellation,
    ) -> Result<()> {
        let binning = &self.options.binning;
        // With no segments, only the steps are counted.
        let counts = samples.count(binning, &Segments::default(), counter, cancellation)?;
        mtf::write_matrix(&counts.steps, binning.count(), matrix);
        Ok(())
    }
}

//! Encoding a batch.

use std::cell::Cell;

use super::summary::{Known, Summary};
use super::{Field, Options, Pixel};
use crate::error::ensure;
use crate::series::Batch;
use crate::workers::{Cancellation, TASK};
use crate::{Result, Workers};

/// The greatest side of an image, at which one takes 64 GiB as `u8`.
pub const MAX_SIDE: usize = 1 << 18;

/// Large images are drawn in bands of about this many values, each a task of its own or a
/// chance to be interrupted.
const BAND: usize = 1 << 18;

/// Checked [`Options`] for series of a given number of channels.
#[derive(Debug, Clone)]
pub struct Encoder {
    options: Options,
    channels: usize,
}

/// One thread's working memory.
#[derive(Default)]
struct Scratch {
    buffer: Vec<f64>,
    summary: Summary,
}

thread_local! {
    /// Kept between small calls, which would otherwise spend a third of their time allocating.
    static SPARE: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

impl Encoder {
    /// Checks the options.
    pub fn new(options: Options, channels: usize) -> Result<Encoder> {
        let size = options.size;
        ensure!(
            (1..=MAX_SIDE).contains(&size),
            "image_size must be from 1 to {MAX_SIDE}, got {size}"
        );
        ensure!(channels > 0, "the input is empty: it has no channels");
        options.check(channels)?;
        Ok(Encoder { options, channels })
    }

    /// The options.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The number of channels that a series must have.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The side of the images. A delay embedding makes it less than [`Options::size`].
    pub fn side(&self) -> usize {
        self.options.size - (self.options.dimension - 1) * self.options.delay
    }

    /// The number of images a series.
    pub fn planes(&self) -> usize {
        self.summaries() * self.options.fields.len()
    }

    /// The number of pixels a series.
    pub fn pixels(&self) -> usize {
        self.planes().saturating_mul(self.side() * self.side())
    }

    fn summaries(&self) -> usize {
        if self.options.joint { 1 } else { self.channels }
    }

    /// The passes over a row that drawing it takes.
    fn depth(&self) -> usize {
        self.options.dimension * self.channels / self.summaries()
    }

    /// Roughly the nanoseconds that it takes to summarise and to draw one channel.
    pub(crate) fn cost(&self, length: usize) -> (usize, usize) {
        let (bins, side) = (self.options.binning.count(), self.side());
        let binning =
            usize::from(self.options.has(Field::Mtf)) * (5 * length + bins * (bins + side));
        let pixels = self.options.fields.len() * side * side;
        (100 + length / 2 + binning, pixels.saturating_mul(self.depth()) / 2)
    }

    pub(crate) fn check_shapes(&self, batch: &Batch, out: usize, each: usize) -> Result<()> {
        let (given, wanted) = (batch.channels(), self.channels);
        ensure!(given == wanted, "the input has {given} channels, but {wanted} are expected");
        ensure!(batch.count().checked_mul(each) == Some(out), "out has the wrong size");
        Ok(())
    }

    /// Fills `out`, of shape (series, planes, side, side). A channel's fields lie side by side.
    pub fn encode<P: Pixel>(&self, batch: &Batch, out: &mut [P], workers: &Workers) -> Result<()> {
        self.check_shapes(batch, out.len(), self.pixels())?;
        let width = self.pixels() / self.summaries();
        let count = out.len() / width;
        let (summarising, drawing) = self.cost(batch.longest());
        let cost = summarising.saturating_add(drawing);
        let encode_one =
            |scratch: &mut Scratch, index, out: &mut _, cancellation: &Cancellation| {
                self.summarise::<P>(batch, index, scratch, cancellation)?;
                self.draw(&scratch.summary, out, cancellation)
            };

        if count.saturating_mul(cost) < TASK {
            let mut scratch = SPARE.take().unwrap_or_default();
            let mut outs = out.chunks_exact_mut(width).enumerate();
            let result = outs.try_for_each(|(index, out)| {
                encode_one(&mut scratch, index, out, &Cancellation::unchecked())
            });
            SPARE.set(Some(scratch));
            return result;
        }
        if drawing > summarising && count < 4 * (workers.threads_for(drawing) - 1) {
            let (mut scratch, band) =
                (Scratch::default(), (width * self.depth() / 6).clamp(BAND / 16, 4 * BAND));
            return out.chunks_exact_mut(width).enumerate().try_for_each(|(index, out)| {
                workers.alone(|cancellation| {
                    self.summarise::<P>(batch, index, &mut scratch, cancellation)
                })?;
                workers.run(drawing, self.bands(band, out), |(), (field, rows, out), _| {
                    scratch.summary.draw(field, rows, out);
                    Ok(())
                })
            });
        }
        workers.fill_rows(out, width, cost, encode_one)
    }

    fn summarise<P: Pixel>(
        &self,
        batch: &Batch,
        index: usize,
        Scratch { buffer, summary }: &mut Scratch,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let (index, mut channels) = match (self.options.joint, self.channels) {
            (true, _) | (_, 1) => (index, 0..self.channels),
            (false, all) => (index / all, index % all..index % all + 1),
        };
        channels.try_for_each(|channel| {
            let series = batch.read_shared(index, channel, buffer, cancellation)?;
            summary.set::<P>(&self.options, &series, self.channels, Known::NOTHING, cancellation)
        })
    }

    /// Cuts one channel's images into bands that each touch about `size` values.
    fn bands<'a, P>(
        &'a self,
        size: usize,
        out: &'a mut [P],
    ) -> impl Iterator<Item = (Field, std::ops::Range<usize>, &'a mut [P])> {
        let side = self.side();
        let height = size.div_ceil(side * self.depth());
        let planes = self.options.fields.iter().zip(out.chunks_exact_mut(side * side));
        planes.flat_map(move |(&field, plane)| {
            let bands = (0..side).step_by(height).zip(plane.chunks_mut(height * side));
            bands.map(move |(top, pixels)| (field, top..side.min(top + height), pixels))
        })
    }

    /// Draws all of one channel's images.
    pub(crate) fn draw<P: Pixel>(
        &self,
        summary: &Summary,
        out: &mut [P],
        cancellation: &Cancellation,
    ) -> Result<()> {
        // Cutting bands takes as long as drawing a tiny image.
        if let ([field], true) = (&self.options.fields[..], out.len() < 1 << 10) {
            summary.draw(*field, 0..self.side(), out);
            return Ok(());
        }
        self.bands(BAND, out).try_for_each(|(field, rows, pixels)| {
            if rows.start > 0 {
                cancellation.check()?;
            }
            summary.draw(field, rows, pixels);
            Ok(())
        })
    }

    /// Fills `out`, of shape (series, channels, bins, bins), with the transition matrices.
    pub fn transition_matrices(
        &self,
        batch: &Batch,
        out: &mut [f64],
        workers: &Workers,
    ) -> Result<()> {
        let (bins, channels) = (self.options.binning.count(), self.channels);
        self.check_shapes(batch, out.len(), channels * bins * bins)?;
        let cost = 5 * batch.longest() + bins * bins;
        workers.fill_rows(out, bins * bins, cost, |scratch: &mut Scratch, index, matrix, _| {
            let series = batch.read(index / channels, index % channels, &mut scratch.buffer)?;
            scratch.summary.count_steps(&self.options, &series).write_matrix(bins, matrix);
            Ok(())
        })
    }
}

//! The signals that a bank's bands read: the sources' samples, or their spectrograms.

use std::ops::Range;

use super::samples::{Samples, Stored};
use super::source::{Signal, Source, SourceBuffers, read_all};
use super::spectrogram::{FrameBuffers, Spectrogram};
use crate::Result;
use crate::series::Batch;
use crate::workers::memory::TryGrow;

/// Turns a series into numbered signals: one for each source, or with a spectrogram, one for each
/// range of frequency of each source in turn.
#[derive(Clone)]
pub struct Input {
    sources: Vec<Source>,
    spectrogram: Option<Spectrogram>,
}

/// Reusable memory for the signals of one series.
#[derive(Clone, Default)]
pub(super) struct InputBuffers {
    sources: Vec<SourceBuffers>,
    frame: FrameBuffers,
    powers: Vec<f32>,
}

impl Input {
    /// The samples of the sources.
    pub fn samples(sources: Vec<Source>) -> Input {
        Input { sources, spectrogram: None }
    }

    /// The spectrogram of each of the sources.
    pub fn spectrograms(mut sources: Vec<Source>, spectrogram: Spectrogram) -> Input {
        // The powers of a standardised series cannot overflow.
        for source in &mut sources {
            source.standardize = true;
        }
        Input { sources, spectrogram: Some(spectrogram) }
    }

    pub(super) fn sources(&self) -> &[Source] {
        &self.sources
    }

    fn signals_of_a_source(&self) -> usize {
        self.spectrogram.as_ref().map_or(1, Spectrogram::ranges)
    }

    pub(super) fn signal_count(&self) -> usize {
        self.sources.len() * self.signals_of_a_source()
    }

    pub(super) fn channel_of(&self, signal: usize) -> usize {
        self.sources[signal / self.signals_of_a_source()].channel
    }

    /// The length of the signals of a series of `length` samples.
    pub(super) fn signal_length(&self, length: usize) -> usize {
        self.spectrogram.as_ref().map_or(length, |spectrogram| spectrogram.frames(length))
    }

    /// The samples that some times of a signal were made from. They may run past a short series.
    pub(super) fn samples_under(&self, times: Range<usize>) -> Range<usize> {
        match &self.spectrogram {
            None => times,
            Some(spectrogram) => {
                let last_start = (times.end - 1) * spectrogram.hop();
                times.start * spectrogram.hop()..last_start + spectrogram.frame()
            }
        }
    }

    /// Reads every signal of one series.
    pub(super) fn read<'a>(
        &self,
        batch: &'a Batch,
        index: usize,
        InputBuffers { sources, frame, powers }: &'a mut InputBuffers,
    ) -> Result<Vec<Signal<'a>>> {
        let signals = read_all(&self.sources, batch, index, sources)?;
        let Some(spectrogram) = &self.spectrogram else {
            return Ok(signals);
        };
        let frames = spectrogram.frames(batch.length(index));
        powers.try_resize(self.signal_count() * frames, 0.0)?;
        let of_each_source = powers.chunks_exact_mut(spectrogram.ranges() * frames);
        for (signal, out) in signals.iter().zip(of_each_source) {
            spectrogram.write(signal, frame, out)?;
        }
        let as_signal = |values| Signal {
            samples: Samples { stored: Stored::Single(values), spikes: None },
            origin: 0.0,
            unit: 1.0,
        };
        Ok(powers.chunks_exact(frames).map(as_signal).collect())
    }
}

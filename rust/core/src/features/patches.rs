//! The angles under a band's patch as it moves along a series.
//!
//! Each row and each column of the patch is a *line*, which meets evenly spaced times. Where the
//! dilation is a multiple of the step, the lines meet the same times one after another, so they
//! share one *track* of angles, and each is only an offset into it.

use super::aspect::Cursor;
use super::band::{Band, Limits, SIDE, Times};
use super::source::Signal;
use crate::Result;
use crate::fields::gaf::Angles;
use crate::series::Extent;

/// The rows of a patch, and then its columns.
pub(super) const LINES: usize = 2 * SIDE;

/// Patches are read this many at once, which keeps all that follows in the first-level cache.
pub(super) const STRIP: usize = 48;

/// A series and its negative have one summation field, unless the cosines' range is off centre.
const COSINES: (f64, f64) = (-0.5, 1.0);

/// A band on one series.
pub(super) struct Path<'a> {
    pub band: &'a Band,
    pub limits: &'a Limits,
    /// Every signal of that series.
    pub signals: &'a [Signal<'a>],
}

impl Path<'_> {
    pub fn length(&self) -> usize {
        self.signals[self.band.signals[0]].samples.len()
    }
}

/// Lines that share their angles.
#[derive(Clone, Copy)]
struct Track {
    /// 0 for the signal of the rows, and 1 for another signal of the columns.
    side: usize,
    /// The line that leads it.
    line: usize,
    times: Times,
    /// Where its angles are kept.
    start: usize,
}

impl Track {
    /// How many steps after the track's start a line at `first` begins, if it can join the track.
    fn delay(&self, side: usize, first: i64) -> Option<usize> {
        let later = usize::try_from(first - self.times.first).ok()?;
        let steps = later / self.times.step;
        let joins = side == self.side && later % self.times.step == 0 && steps <= self.times.count;
        joins.then_some(steps)
    }
}

/// The angles for a limited number of times, in reusable memory.
#[derive(Default)]
pub(super) struct Patches {
    tracks: Vec<Track>,
    /// Where each line's angles start.
    starts: [usize; LINES],
    cos: Vec<f32>,
    sin: Vec<f32>,
    values: Vec<f64>,
    angles: Angles,
}

impl Patches {
    /// Takes the angles for the patches at `times`. Each line has a cursor.
    #[inline(always)]
    pub fn set(&mut self, path: &Path, times: Times, cursors: &mut [Cursor; LINES]) -> Result<()> {
        // The last strip of a line may reach past its track.
        let room = self.lay_tracks(path.band, times) + STRIP;
        if self.cos.len() < room {
            self.cos.resize(room, 0.0);
            self.sin.resize(room, 0.0);
        }
        for track in &self.tracks {
            let signal = &path.signals[path.band.signals[track.side]];
            self.values.resize(track.times.count, 0.0);
            cursors[track.line].read(signal, track.times, &mut self.values);
            let [min, max] = path.limits[track.side];
            self.angles.set(&self.values, Extent { min, max }, COSINES)?;
            narrow(&self.angles.cos, &mut self.cos[track.start..]);
            narrow(&self.angles.sin, &mut self.sin[track.start..]);
        }
        Ok(())
    }

    /// Puts every line on a track, and returns the number of angles on all tracks.
    fn lay_tracks(&mut self, band: &Band, times: Times) -> usize {
        self.tracks.clear();
        let corner = band.corner();
        let mut end = 0;
        for line in 0..LINES {
            let side = if band.is_cross() { line / SIDE } else { 0 };
            let first = times.first + corner[line / SIDE] + (line % SIDE * band.dilation) as i64;
            if line >= SIDE && band.lag == 0 && !band.is_cross() {
                self.starts[line] = self.starts[line - SIDE];
            } else if let Some(track) = self.tracks.last_mut()
                && let Some(delay) = track.delay(side, first)
            {
                track.times.count = track.times.count.max(delay + times.count);
                self.starts[line] = track.start + delay;
                end = track.start + track.times.count;
            } else {
                self.tracks.push(Track { side, line, times: Times { first, ..times }, start: end });
                self.starts[line] = end;
                end += times.count;
            }
        }
        end
    }

    /// The cosines and the sines of one line, for a strip of patches from the one at `index`.
    #[inline(always)]
    pub fn angles(&self, line: usize, index: usize) -> (&[f32; STRIP], &[f32; STRIP]) {
        let start = self.starts[line] + index;
        (&self.cos[start..].as_chunks().0[0], &self.sin[start..].as_chunks().0[0])
    }
}

#[inline(always)]
fn narrow(wide: &[f64], narrow: &mut [f32]) {
    for (index, narrow) in narrow[..wide.len()].iter_mut().enumerate() {
        *narrow = wide[index] as f32;
    }
}

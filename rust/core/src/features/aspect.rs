//! The series that fields are taken of: a signal's level or its change, at some scale.

use super::band::Times;
use super::samples::{HEADROOM, Samples, Stored};
use super::source::Signal;

/// A way to look at a signal. Times beyond the series repeat its ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aspect {
    /// The mean of the points around each time, as PAA would give for a segment there.
    Level,
    /// The change across those points.
    Change,
}

impl Aspect {
    /// How many more points than its width it spans: a change is taken between two of them.
    pub(super) fn overhang(self) -> usize {
        match self {
            Aspect::Level => 0,
            Aspect::Change => 1,
        }
    }
}

/// Reads an aspect of one signal, forwards only. Its values are divided by [`HEADROOM`].
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    aspect: Aspect,
    width: usize,
    /// The moving mean at some time, once a level has been read.
    mean: Option<MovingMean>,
}

impl Cursor {
    pub fn new(aspect: Aspect, width: usize) -> Cursor {
        Cursor { aspect, width, mean: None }
    }

    /// Sets `out` to the aspect at `times`, which may not start before those of an earlier call.
    #[inline(always)]
    pub fn read(&mut self, signal: &Signal, times: Times, out: &mut [f64]) {
        match signal.samples {
            Samples { stored: Stored::Single(values), spikes: None } => {
                self.read_from(values, times, out);
            }
            Samples { stored: Stored::Double(values), spikes: None } => {
                self.read_from(values, times, out);
            }
            _ => self.read_from(&signal.samples, times, out),
        }
        let origin = match self.aspect {
            Aspect::Level => signal.origin,
            Aspect::Change => 0.0,
        };
        for value in out {
            *value = (*value - origin) / signal.unit;
        }
    }

    #[inline(always)]
    fn read_from(&mut self, values: impl Values, times: Times, out: &mut [f64]) {
        let window = Window::new(values, self.width);
        match self.aspect {
            Aspect::Change => {
                for (index, value) in out.iter_mut().enumerate() {
                    *value = window.change(window.clamp(times.at(index)));
                }
            }
            Aspect::Level if self.width == 1 => {
                for (index, value) in out.iter_mut().enumerate() {
                    *value = window.sample(window.clamp(times.at(index)));
                }
            }
            Aspect::Level => {
                let start = self.mean.get_or_insert_with(|| MovingMean::start(&window));
                start.advance(&window, window.clamp(times.first));
                // The next call may overlap this one, so only a copy goes further.
                let mut mean = *start;
                for (index, value) in out.iter_mut().enumerate() {
                    mean.advance(&window, window.clamp(times.at(index)));
                    *value = mean.origin + mean.rise;
                }
            }
        }
    }
}

/// Samples by their time. The loops are compiled for each kind, so plain slices test for no spike.
trait Values: Copy {
    fn length(self) -> usize;
    fn at(self, time: usize) -> f64;
}

impl<T: Copy + Into<f64>> Values for &[T] {
    #[inline(always)]
    fn length(self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn at(self, time: usize) -> f64 {
        self[time].into()
    }
}

impl Values for &Samples<'_> {
    #[inline(always)]
    fn length(self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn at(self, time: usize) -> f64 {
        self.get(time)
    }
}

/// The samples around a time.
struct Window<V> {
    values: V,
    behind: usize,
    ahead: usize,
}

impl<V: Values> Window<V> {
    fn new(values: V, width: usize) -> Self {
        Window { values, behind: width / 2, ahead: width - width / 2 }
    }

    #[inline(always)]
    fn clamp(&self, time: i64) -> usize {
        (time.max(0) as usize).min(self.values.length() - 1)
    }

    #[inline(always)]
    fn sample(&self, time: usize) -> f64 {
        self.values.at(time.min(self.values.length() - 1)) / HEADROOM
    }

    #[inline(always)]
    fn change(&self, time: usize) -> f64 {
        self.sample(time + self.ahead) - self.sample(time.saturating_sub(self.behind))
    }
}

/// The mean of a window. It is kept as its rise from the first sample, so that a large offset
/// costs no precision.
#[derive(Clone, Copy)]
struct MovingMean {
    time: usize,
    origin: f64,
    rise: f64,
    /// What one sample counts for.
    share: f64,
}

impl MovingMean {
    fn start(window: &Window<impl Values>) -> MovingMean {
        let length = window.values.length();
        let origin = window.sample(0);
        let share = 1.0 / (window.behind + window.ahead) as f64;
        let rise_at = |time: usize| (window.sample(time) - origin) * share;
        let within: f64 = (0..window.ahead.min(length)).map(rise_at).sum();
        let beyond = window.ahead.saturating_sub(length) as f64 * rise_at(length - 1);
        MovingMean { time: 0, origin, rise: within + beyond, share }
    }

    /// At each step, a mean changes by the change across its window, over the window's width.
    #[inline(always)]
    fn advance(&mut self, window: &Window<impl Values>, time: usize) {
        while self.time < time {
            self.rise += window.change(self.time) * self.share;
            self.time += 1;
        }
    }
}

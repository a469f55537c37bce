//! The current frame, updated in place.
//!
//! At full size, a sliding window moves a Gramian field one step up its diagonal. So the frame
//! is a view that moves the other way through a longer buffer, and only the new row and column
//! are written. At the end of the buffer it is drawn again at the start.

use super::channel::Channel;
use crate::Result;
use crate::fields::canvas;
use crate::fields::gaf::{Angles, Difference};
use crate::fields::summary::Summary;
use crate::fields::{Encoder, Field, Options, Pixel};

/// How a stream's frame lies in its buffer, in pixels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ViewLayout {
    /// The size of the buffer.
    pub capacity: usize,
    /// The distance between rows. That between planes is the side times this.
    pub pitch: usize,
}

pub(super) struct View<P> {
    pub layout: ViewLayout,
    pub origin: usize,
    /// The number of samples that the stream had seen when the buffer was last right.
    pub drawn_at: Option<usize>,
    last_origin: usize,
    /// Each channel's angles at that time.
    angles: Vec<Angles>,
    newest: Angles,
    column: Vec<P>,
}

impl<P: Pixel> View<P> {
    pub fn new(encoder: &Encoder, window: usize) -> Self {
        let side = encoder.side();
        let slides = side == window && encoder.options().has_gaf();
        // Rows an odd number of cache lines apart spread a column over the whole cache.
        let line = 64 / size_of::<P>();
        let pitch = if slides { (side.div_ceil(line) | 1) * line } else { side };
        let last_origin = if slides { side * (pitch + 1) } else { 0 };
        let capacity = encoder.planes().saturating_mul(side * pitch).saturating_add(last_origin);
        View {
            layout: ViewLayout { capacity, pitch },
            origin: 0,
            drawn_at: None,
            last_origin,
            angles: vec![Angles::default(); encoder.channels()],
            newest: Angles::default(),
            column: vec![P::default(); side],
        }
    }

    /// Moves to the frame at time `now`. Returns the number of steps that it slid, or `None` if
    /// it had to start again.
    pub fn advance(&mut self, now: usize) -> Option<usize> {
        let (side, step) = (self.column.len(), self.layout.pitch + 1);
        let steps = self.drawn_at.take().map(|then| now - then);
        let steps = steps.filter(|&n| n < side / 8 && self.origin + n * step <= self.last_origin);
        self.origin = steps.map_or(0, |steps| self.origin + steps * step);
        steps
    }

    /// Brings one channel's planes up to date after [`View::advance`].
    pub fn draw(
        &mut self,
        options: &Options,
        (channel, window): (usize, &Channel),
        summary: &mut Summary,
        steps: Option<usize>,
        buffer: &mut [P],
    ) -> Result<()> {
        let (side, pitch, fields) = (self.column.len(), self.layout.pitch, &options.fields);
        let is_gaf = |field: &Field| matches!(field, Field::Gasf | Field::Gadf);
        let steps = match (steps, options.limits(channel)) {
            // On a fixed scale, the angles that stay in the window stay as they are.
            (Some(steps), Some(limits)) if fields.iter().all(is_gaf) => {
                let unit = limits.unit();
                let newest: Vec<_> =
                    window.values()[side - steps..].iter().map(|x| x * unit).collect();
                self.newest.set(&newest, limits.scaled(unit), options.sample_range);
                self.angles[channel].shift_in(&self.newest);
                std::mem::swap(&mut summary.angles, &mut self.angles[channel]);
                Some(steps)
            }
            _ => {
                window.summarise::<P>(options, summary)?;
                steps.filter(|&steps| summary.angles.follows(&self.angles[channel], steps))
            }
        };
        for (index, &field) in fields.iter().enumerate() {
            let plane =
                &mut buffer[self.origin + (channel * fields.len() + index) * side * pitch..];
            if pitch == side && self.last_origin == 0 {
                summary.draw(field, 0..side, &mut plane[..side * side]);
                continue;
            }
            let kept = steps.filter(|_| is_gaf(&field)).map_or(0, |steps| side - steps);
            for row in kept..side {
                summary.draw(field, row..row + 1, &mut plane[row * pitch..][..side]);
                if kept == 0 {
                    continue;
                }
                if field == Field::Gadf {
                    let transposed = Difference { angles: &summary.angles, sign: -1.0 };
                    canvas::draw(&transposed, side, row..row + 1, &mut self.column);
                } else {
                    self.column.copy_from_slice(&plane[row * pitch..][..side]);
                }
                for (above, &pixel) in self.column[..kept].iter().enumerate() {
                    plane[above * pitch + row] = pixel;
                }
            }
        }
        std::mem::swap(&mut summary.angles, &mut self.angles[channel]);
        Ok(())
    }
}

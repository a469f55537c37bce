//! The current frame, updated in place.
//!
//! At full size, a sliding window moves a Gramian field one step up its diagonal. So the frame
//! moves the other way through a longer buffer, and only the new row and column are written. At
//! the end of the buffer it is drawn again at the start.

use super::moving_summary::Window;
use crate::Result;
use crate::fields::canvas;
use crate::fields::gaf::{Angles, Difference};
use crate::fields::summary::Summary;
use crate::fields::{Encoder, Field, Options, Pixel};
use crate::series::Extent;
use crate::workers::memory::TryGrow;

const CACHE_LINE_BYTES: usize = 64;

/// Writing a column takes about as long as this many rows, since each pixel is on another cache
/// line. A frame that has moved by more than its side over this is drawn whole.
const ROWS_PER_COLUMN: usize = 8;

/// How a stream's frame lies in its buffer, in pixels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrameLayout {
    /// The size of the buffer.
    pub capacity: usize,
    /// The distance between rows. That between planes is the side times this.
    pub pitch: usize,
}

pub(super) struct InPlaceFrame<P> {
    layout: FrameLayout,
    side: usize,
    /// The index in the buffer of the frame's first pixel, and the greatest that it can be.
    origin: usize,
    last_origin: usize,
    /// Where in the signal the window that the buffer shows starts, if it shows one whole.
    position: Option<usize>,
    /// Each channel's angles in that window.
    angles: Vec<Angles>,
    /// Working memory: the samples that have entered, their angles, and one column of pixels.
    newest_values: Vec<f64>,
    newest_angles: Angles,
    column: Vec<P>,
}

fn is_gramian(field: Field) -> bool {
    matches!(field, Field::Gasf | Field::Gadf)
}

impl<P: Pixel> InPlaceFrame<P> {
    pub fn new(encoder: &Encoder, window: usize) -> Self {
        let side = encoder.side();
        let mut pitch = side;
        let mut last_origin = 0;
        if side == window && encoder.options().has_gaf() {
            // Rows an odd number of cache lines apart spread a column over the whole cache.
            let line = CACHE_LINE_BYTES / size_of::<P>();
            pitch = (side.div_ceil(line) | 1) * line;
            last_origin = side * (pitch + 1);
        }
        let capacity = encoder.planes().saturating_mul(side * pitch).saturating_add(last_origin);
        InPlaceFrame {
            layout: FrameLayout { capacity, pitch },
            side,
            origin: 0,
            last_origin,
            position: None,
            angles: Vec::new(),
            newest_values: Vec::new(),
            newest_angles: Angles::default(),
            column: Vec::new(),
        }
    }

    pub fn layout(&self) -> FrameLayout {
        self.layout
    }

    /// Makes the next update draw the whole frame.
    pub fn forget(&mut self) {
        self.position = None;
    }

    /// Makes `buffer` show each channel's window, which starts at `position`, and returns the
    /// index of the first pixel.
    pub fn update<'a>(
        &mut self,
        options: &Options,
        windows: impl Iterator<Item = Window<'a>>,
        position: usize,
        summary: &mut Summary,
        mut summarise: impl FnMut(Window, &mut Summary) -> Result<()>,
        buffer: &mut [P],
    ) -> Result<usize> {
        if self.position == Some(position) {
            return Ok(self.origin);
        }
        self.column.try_resize(self.side, P::default())?;
        let steps = self.move_origin(position);
        let is_all_gramian = options.fields.iter().copied().all(is_gramian);
        for window in windows {
            let channel = window.start.channel;
            if channel == self.angles.len() {
                self.angles.try_push(Angles::default())?;
            }
            // The number of rows, and of columns, of a Gramian field that are already right.
            let mut kept = steps.map_or(0, |steps| self.side - steps);
            if let (Some(steps), Some(limits)) = (steps, options.limits(channel))
                && is_all_gramian
            {
                self.shift_angles(window, steps, limits, options)?;
                std::mem::swap(&mut summary.angles, &mut self.angles[channel]);
            } else {
                summarise(window, summary)?;
                if !summary.angles.follows(&self.angles[channel], self.side - kept) {
                    kept = 0;
                }
            }
            self.draw_channel(options, channel, summary, kept, buffer);
            std::mem::swap(&mut summary.angles, &mut self.angles[channel]);
        }
        self.position = Some(position);
        Ok(self.origin)
    }

    /// Moves the frame to where the window at `position` belongs. Returns the number of steps
    /// that it slid, or `None` if it went back to the start of the buffer.
    fn move_origin(&mut self, position: usize) -> Option<usize> {
        let diagonal_step = self.layout.pitch + 1;
        if let Some(previous) = self.position.take()
            && let steps = position - previous
            && steps < self.side / ROWS_PER_COLUMN
            && self.origin + steps * diagonal_step <= self.last_origin
        {
            self.origin += steps * diagonal_step;
            return Some(steps);
        }
        self.origin = 0;
        None
    }

    /// On a fixed scale, the samples that stay in the window keep their angles.
    fn shift_angles(
        &mut self,
        window: Window,
        steps: usize,
        limits: Extent,
        options: &Options,
    ) -> Result<()> {
        let factor = limits.safe_factor();
        let newest = &window.values[self.side - steps..];
        self.newest_values.clear();
        self.newest_values.try_extend(newest.iter().map(|value| value * factor))?;
        self.newest_angles.set(&self.newest_values, limits.scaled(factor), options.sample_range)?;
        self.angles[window.start.channel].shift_in(&self.newest_angles);
        Ok(())
    }

    fn draw_channel(
        &mut self,
        options: &Options,
        channel: usize,
        summary: &Summary,
        kept: usize,
        buffer: &mut [P],
    ) {
        let side = self.side;
        let pitch = self.layout.pitch;
        for (index, &field) in options.fields.iter().enumerate() {
            let planes_before = channel * options.fields.len() + index;
            let plane = &mut buffer[self.origin + planes_before * side * pitch..];
            if pitch == side && self.last_origin == 0 {
                summary.draw(field, 0..side, &mut plane[..side * side]);
                continue;
            }
            let kept = if is_gramian(field) { kept } else { 0 };
            for row in kept..side {
                summary.draw(field, row..row + 1, &mut plane[row * pitch..][..side]);
                if kept > 0 {
                    self.draw_column(field, summary, row, kept, plane);
                }
            }
        }
    }

    /// Draws the top `height` pixels of column `index` of a Gramian field, after its row `index`.
    fn draw_column(
        &mut self,
        field: Field,
        summary: &Summary,
        index: usize,
        height: usize,
        plane: &mut [P],
    ) {
        let pitch = self.layout.pitch;
        if field == Field::Gadf {
            let transposed = Difference { angles: &summary.angles, sign: -1.0 };
            canvas::draw(&transposed, self.side, index..index + 1, &mut self.column);
        } else {
            self.column.copy_from_slice(&plane[index * pitch..][..self.side]);
        }
        for (row, &pixel) in self.column[..height].iter().enumerate() {
            plane[row * pitch + index] = pixel;
        }
    }
}

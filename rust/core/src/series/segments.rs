//! The stretches of a series that the pixels of an image stand for.

use std::ops::Range;

#[derive(Debug, Clone, Default)]
pub(crate) struct Segments {
    ranges: Vec<Range<usize>>,
    /// The length of each range.
    sizes: Vec<f64>,
    length: usize,
    overlapping: bool,
}

impl Segments {
    /// Cuts `length` points into `count` segments, unless they are already cut so.
    pub fn cut(&mut self, length: usize, count: usize, overlapping: bool) {
        if (self.length, self.ranges.len(), self.overlapping) == (length, count, overlapping) {
            return;
        }
        (self.length, self.overlapping) = (length, overlapping);
        self.ranges.clear();
        if count >= length {
            self.ranges.extend((0..count).map(|k| k * length / count).map(|t| t..t + 1));
        } else if overlapping && count > 1 {
            let width = length.div_ceil(count);
            let starts = spread(count * width - length, count - 1).enumerate();
            self.ranges.extend(starts.map(|(k, back)| k * width - back..(k + 1) * width - back));
        } else {
            let bounds = spread(length, count);
            self.ranges.extend(bounds.clone().zip(bounds.skip(1)).map(|(start, end)| start..end));
        }
        self.sizes.clear();
        self.sizes.extend(self.ranges.iter().map(|range| range.len() as u32 as f64));
    }

    pub fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    pub fn sizes(&self) -> &[f64] {
        &self.sizes
    }

    pub fn count(&self) -> usize {
        self.ranges.len()
    }

    /// Whether every segment is a single point.
    pub fn are_points(&self) -> bool {
        self.count() >= self.length
    }
}

/// `steps + 1` bounds from 0 to `total`. They are rounded through floating point as pyts rounds
/// them, which is not always `k * total / steps`.
fn spread(total: usize, steps: usize) -> impl Iterator<Item = usize> + Clone {
    let step = total as f64 / steps as f64;
    (0..steps as u32 + 1).map(move |k| match k as usize == steps {
        true => total,
        false => (f64::from(k) * step) as u32 as usize,
    })
}

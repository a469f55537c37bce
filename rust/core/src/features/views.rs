//! The series that fields are taken of: each channel, and its change from point to point.

use crate::error::ensure;
use crate::fields::gaf::Angles;
use crate::series::{Batch, Extent, RankScratch, select_ranks};
use crate::{Result, Workers};

/// The views of a channel. View `VIEWS * c` is channel `c`, and the next is its change.
pub const VIEWS: usize = 2;

/// The share of the training values at each end that a view's limits leave out.
const CLIPPED: f64 = 0.001;

/// Appends a view in units of four, in which no range of changes can overflow.
fn append_view(values: &[f64], view: usize, to: &mut Vec<f64>) {
    match (view % VIEWS, values) {
        (0, _) => to.extend(values.iter().map(|x| x / 4.0)),
        (_, [_]) => to.push(0.0),
        _ => to.extend(values.iter().zip(&values[1..]).map(|(x, next)| next / 4.0 - x / 4.0)),
    }
}

/// For each view, the limits that are mapped onto [−1, 1], in the views' own units.
pub fn view_limits(batch: &Batch, workers: &Workers) -> Result<Vec<(f64, f64)>> {
    let total = batch.count() * batch.longest();
    ensure!((1..=u32::MAX as usize).contains(&total), "limits cannot be learnt from {total} points");
    let mut limits = vec![(0.0, 0.0); VIEWS * batch.channels()];
    workers.fill_rows(&mut limits, 1, 5 * total, |(buffer, pooled), view, out, pulse| {
        Vec::clear(pooled);
        for index in 0..batch.count() {
            pulse.check()?;
            append_view(batch.read(index, view / VIEWS, buffer)?.values, view, pooled);
        }
        let (extent, mut ends) = (Extent::of(pooled).unwrap_or_default(), Vec::new());
        let clipped = (CLIPPED * pooled.len() as f64) as usize;
        let ranks = [clipped, pooled.len() - 1 - clipped].into_iter();
        select_ranks(pooled, extent, ranks, &mut RankScratch::default(), &mut ends);
        // Rare spikes on a flat line are all that there is to see, so they are not clipped.
        out[0] = if ends[0] < ends[1] { (ends[0], ends[1]) } else { (extent.min, extent.max) };
        Ok(())
    })?;
    Ok(limits)
}

/// The angles of one view of one series.
#[derive(Default)]
pub(super) struct View {
    pub cos: Vec<f32>,
    pub sin: Vec<f32>,
}

/// Every view of one series, in reusable memory.
#[derive(Default)]
pub(super) struct Views {
    pub views: Vec<View>,
    buffer: Vec<f64>,
    values: Vec<f64>,
    angles: Angles,
}

impl Views {
    pub fn set(&mut self, batch: &Batch, index: usize, limits: &[(f64, f64)]) -> Result<()> {
        self.views.resize_with(limits.len(), View::default);
        for (channel, views) in self.views.chunks_exact_mut(VIEWS).enumerate() {
            let series = batch.read(index, channel, &mut self.buffer)?;
            for (view, number) in views.iter_mut().zip(VIEWS * channel..) {
                self.values.clear();
                append_view(series.values, number, &mut self.values);
                let (min, max) = limits[number];
                self.angles.set(&self.values, Extent { min, max }, (-1.0, 1.0));
                for (to, from) in [(&mut view.cos, &self.angles.cos), (&mut view.sin, &self.angles.sin)] {
                    to.clear();
                    to.extend(from.iter().map(|&x| x as f32));
                }
            }
        }
        Ok(())
    }
}

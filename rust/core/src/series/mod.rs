//! What happens to a series before it becomes a field: reading, reducing and binning.

mod batch;
pub(crate) mod bins;
mod extent;
mod gaps;
mod hilbert;
pub(crate) mod means;
mod ranks;
pub(crate) mod segments;
mod statistics;

pub use batch::{Batch, Missing, Values};
pub(crate) use batch::{Series, refuse_non_finite};
pub use bins::{Binning, MAX_BINS};
pub(crate) use extent::{Extent, power_of_two_below};
pub use hilbert::{HilbertCurve, MAX_ORDER};
pub(crate) use ranks::{RankScratch, ordered_bits, select_ranks};
pub use statistics::{paa, pooled_edges, pooled_limits};

/// An option with one value for all channels, or one for each.
#[derive(Debug, Clone, PartialEq)]
pub struct PerChannel<T>(pub Vec<T>);

impl<T> PerChannel<T> {
    /// The same value for every channel.
    pub fn all(value: T) -> Self {
        Self(vec![value])
    }

    pub(crate) fn get(&self, channel: usize) -> &T {
        &self.0[if self.0.len() == 1 { 0 } else { channel }]
    }

    pub(crate) fn check(&self, name: &str, channels: usize) -> crate::Result<()> {
        let given = self.0.len();
        crate::error::ensure!(
            given == 1 || given == channels,
            "{name} is given for {given} channels, but the input has {channels}"
        );
        Ok(())
    }
}

//! What happens to a series before it becomes a field: reading it, filling its gaps, reducing it
//! to the means of segments, and counting its points in bins.

mod batch;
pub(crate) mod bins;
pub(crate) mod counts;
mod extent;
pub(crate) mod gaps;
mod hilbert;
mod long;
pub(crate) mod means;
mod paa;
mod pooled;
pub(crate) mod quantiles;
mod samples;
pub(crate) mod segments;

pub use batch::{Batch, Missing, PerChannel, Values};
pub use bins::{Binning, MAX_BINS};
pub(crate) use extent::{Extent, power_of_two_below};
pub use hilbert::{HilbertCurve, MAX_ORDER};
pub use paa::{Float, paa};
pub use pooled::{PooledEdges, channel_extents};
pub(crate) use quantiles::{RankScratch, ordered_bits, select_ranks};
pub(crate) use samples::{Samples, Series};

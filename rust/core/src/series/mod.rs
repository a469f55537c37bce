//! What happens to a series before it becomes a field: reading, reducing and binning.

mod batch;
pub(crate) mod bins;
mod bisection;
pub(crate) mod counts;
mod edge_search;
mod extent;
mod gaps;
mod grid;
mod hilbert;
mod keys;
mod labels;
mod long;
pub(crate) mod means;
mod paa;
mod per_channel;
mod pooled;
mod rank_search;
mod ranks;
mod samples;
pub(crate) mod segments;
mod values;

pub use batch::{Batch, Missing};
pub use bins::{Binning, MAX_BINS};
pub(crate) use extent::{Extent, power_of_two_below};
pub use hilbert::{HilbertCurve, MAX_ORDER};
pub(crate) use keys::ordered_bits;
pub use paa::{Float, paa};
pub use per_channel::PerChannel;
pub use pooled::{PooledEdges, channel_extents};
pub(crate) use ranks::{RankScratch, select_ranks};
pub(crate) use samples::{Samples, Series};
pub use values::Values;

//! The fields. Each is a small summary of a series and a kernel that draws it; batches compute
//! the summary, streams maintain it, and both draw with the same kernel.

pub(crate) mod canvas;
mod encoder;
pub(crate) mod gaf;
mod inverse;
mod mtf;
mod options;
mod percentile;
mod pixel;
mod recurrence;
mod sparse;
pub(crate) mod summary;

pub use encoder::{Encoder, MAX_SIDE};
pub use inverse::invert_gasf;
pub use options::{Field, Options, Scaling, Threshold};
pub use pixel::Pixel;

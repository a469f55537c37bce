//! A window that slides along a signal, and its fields, which equal the batch result.
//!
//! A [`SlidingWindow`] holds samples and knows nothing of images. A [`Stream`] draws one, and
//! [`encode_windows`] draws every window of a recorded signal. Both keep a moving summary, made
//! of the `sums`, `extremes` and bin `edges` that can be updated one sample at a time.

mod counts;
mod edges;
mod extremes;
mod groups;
mod in_place;
mod live;
mod maintenance;
mod ring;
mod sliding;
mod summary;
mod sums;
mod windows;

pub use in_place::FrameLayout;
pub use live::Stream;
pub use sliding::{Cut, Gaps, MAX_HOP, MAX_WINDOW, SlidingWindow, Staged};
pub use windows::encode_windows;

//! A window that slides along a signal, and its fields, which equal the batch result.
//!
//! A [`SlidingWindow`] holds samples and knows nothing of images. A [`Stream`] draws one, and
//! [`encode_windows`] draws every window of a recorded signal. Both keep a moving summary, made
//! of the `sums`, `extremes` and bin `edges` that can be updated one sample at a time.

mod edges;
mod extremes;
mod frames;
mod groups;
mod in_place;
mod maintenance;
mod moving_summary;
mod sliding;
mod sums;
mod transitions;
mod windows;

pub use frames::Stream;
pub use in_place::FrameLayout;
pub use sliding::{Cut, Gaps, MAX_HOP, MAX_WINDOW, SlidingWindow, Staged, hold_gaps};
pub use windows::encode_windows;

/// `index % length` for a ring buffer, without a division. The index is under twice the length.
#[inline(always)]
fn wrap(index: usize, length: usize) -> usize {
    // For an index inside the ring, the subtraction wraps to a huge number, so the index wins.
    index.min(index.wrapping_sub(length))
}

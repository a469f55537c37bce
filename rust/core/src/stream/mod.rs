//! Fields of a sliding window, equal to the batch result.

mod channel;
mod edges;
mod extremes;
mod groups;
mod live;
mod plan;
mod sums;
mod tally;
mod view;
mod windows;

pub use live::Stream;
pub use view::ViewLayout;
pub use windows::encode_windows;

use crate::error::ensure;
use crate::fields::Encoder;

/// The most samples in a window.
pub const MAX_WINDOW: usize = 1 << 22;

/// Checks that an encoder can slide with this window and hop.
pub fn check_window(encoder: &Encoder, window: usize, hop: usize) -> crate::Result<()> {
    ensure!(
        (1..=MAX_WINDOW).contains(&window),
        "window must be from 1 to {MAX_WINDOW}, got {window}"
    );
    ensure!((1..=1 << 48).contains(&hop), "hop must be from 1 to 2**48, got {hop}");
    ensure!(!encoder.options().joint, "a joint recurrence plot cannot be streamed");
    Ok(())
}

/// An index of less than twice a ring's length, brought into the ring.
#[inline(always)]
fn wrap(index: usize, length: usize) -> usize {
    index.min(index.wrapping_sub(length))
}

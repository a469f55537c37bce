//! Indexing a ring buffer.

/// `index % length`, without a division, for an index of less than twice the length.
#[inline(always)]
pub(super) fn wrap(index: usize, length: usize) -> usize {
    // An index inside the ring underflows to a huge number here, and so is kept.
    index.min(index.wrapping_sub(length))
}

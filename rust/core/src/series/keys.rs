//! Floats as integers that sort alike, which are quicker to compare and have no NaN.

/// An integer that sorts as the float with these bits does. The map is its own inverse.
#[inline]
pub(crate) fn ordered_bits(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

#[inline]
pub(super) fn to_key(value: f64) -> i64 {
    ordered_bits(value.to_bits().cast_signed())
}

#[inline]
pub(super) fn from_key(key: i64) -> f64 {
    f64::from_bits(ordered_bits(key).cast_unsigned())
}

/// Sets `out` to the values at `ranks`. The least of `keys` has the rank `first`.
pub(super) fn pick_ranks(keys: &mut [i64], first: usize, ranks: &[usize], out: &mut [f64]) {
    partition(keys, first, ranks);
    for (value, rank) in out.iter_mut().zip(ranks) {
        *value = from_key(keys[rank - first]);
    }
}

/// Puts each rank's key in its sorted place.
fn partition(keys: &mut [i64], first: usize, ranks: &[usize]) {
    /// With fewer keys than this to a rank, one sort is quicker than selecting again and again.
    const KEYS_A_RANK: usize = 16;
    let Some(&pivot) = ranks.get(ranks.len() / 2) else { return };
    if keys.len() < KEYS_A_RANK * ranks.len().max(3) {
        return keys.sort_unstable();
    }
    let (below, _, above) = keys.select_nth_unstable(pivot - first);
    partition(below, first, &ranks[..ranks.partition_point(|&rank| rank < pivot)]);
    partition(above, pivot + 1, &ranks[ranks.partition_point(|&rank| rank <= pivot)..]);
}

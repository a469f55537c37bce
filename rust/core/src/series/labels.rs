//! Vector operations on 16-bit labels, such as the numbers of values' bins or buckets.

use fearless_simd::{f64x8, i16x32, i64x8, prelude::*, u32x16};

use crate::simd::{RUN, load_run, vectorized};

/// Labels are compared this many at a time, which gives one word of bits.
pub(super) const WORD: usize = 64;

/// The width of the processor's vectors, which decides how far comparing beats searching.
#[inline]
pub(super) fn vector_bits() -> usize {
    vectorized!(simd => bits_in(simd))
}

#[inline(always)]
fn bits_in<S: Simd>(_: S) -> usize {
    8 * <S::u8s as SimdBase<S>>::LEN
}

/// Sets each of `to` to the low 16 bits of what `map` gives for its value.
#[inline(always)]
pub(super) fn map_to_u16<S: Simd>(
    simd: S,
    values: &[f64],
    to: &mut [u16],
    map: impl Fn(f64x8<S>) -> i64x8<S>,
) {
    let (runs, rest) = values.as_chunks::<RUN>();
    let (to_runs, to_rest) = to[..values.len()].as_chunks_mut::<RUN>();
    for (to, run) in to_runs.iter_mut().zip(runs) {
        *to = map_run(simd, run, &map);
    }
    if rest.is_empty() {
        return;
    }
    if let Some(last_run) = values.last_chunk::<RUN>() {
        // The last run steps back to be whole.
        to[values.len() - RUN..values.len()].copy_from_slice(&map_run(simd, last_run, &map));
    } else {
        let mut padded = [0.0; RUN];
        padded[..rest.len()].copy_from_slice(rest);
        to_rest.copy_from_slice(&map_run(simd, &padded, &map)[..rest.len()]);
    }
}

#[inline(always)]
fn map_run<S: Simd>(simd: S, run: &[f64; RUN], map: &impl Fn(f64x8<S>) -> i64x8<S>) -> [u16; RUN] {
    let [front, back] = load_run(simd, run);
    let front: u32x16<S> = map(front).bitcast();
    let back: u32x16<S> = map(back).bitcast();
    let (front, back) = front.unzip_low(back).split();
    front.narrow(back).to_array()
}

/// One bit for each of `word` that equals `label`.
#[inline(always)]
pub(super) fn equal_bits<S: Simd>(simd: S, word: &[i16; WORD], label: i16) -> u64 {
    let (front, back) = word.split_at(WORD / 2);
    let front = i16x32::from_slice(simd, front).simd_eq(label);
    let back = i16x32::from_slice(simd, back).simd_eq(label);
    front.narrow(back).to_bitmask()
}

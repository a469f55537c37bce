//! Vector instructions, chosen once at run time.

use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use fearless_simd::{Level, f32x8, f64x8, i64x8, prelude::*, u32x16};

use crate::Result;
use crate::workers::memory::TryGrow;

static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    let best = Level::new();
    match std::env::var("GRAMFIELD_SIMD").as_deref() {
        Ok("baseline") => Level::baseline(),
        #[cfg(target_arch = "x86_64")]
        Ok("sse4.2") => best.as_sse4_2().map_or(best, Level::Sse4_2),
        #[cfg(target_arch = "x86_64")]
        Ok("avx2") => best.as_avx2().map_or(best, Level::Avx2),
        _ => best,
    }
});

/// The best level that the processor has, or a lower one named in `GRAMFIELD_SIMD`.
#[inline]
pub(crate) fn level() -> Level {
    *LEVEL
}

/// The name of the vector instructions in use, such as `"avx2"`.
pub fn simd_level() -> String {
    format!("{:?}", level()).split('(').next().unwrap_or_default().to_lowercase()
}

/// The width of the vectors in use.
#[inline]
pub(crate) fn vector_bits() -> usize {
    fearless_simd::dispatch!(level(), simd => bits_in(simd))
}

#[inline(always)]
fn bits_in<S: Simd>(_: S) -> usize {
    8 * <S::u8s as SimdBase<S>>::LEN
}

/// Whether one register holds sixteen floats. Tiles can then be larger and still fit the registers.
#[inline(always)]
pub(crate) fn has_wide_registers<S: Simd>() -> bool {
    size_of::<S::f32s>() >= size_of::<[f32; 16]>()
}

/// Compiles the body for every vector level and runs the chosen one. What the body calls
/// must be `#[inline(always)]`, or it is compiled for the baseline alone.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}
pub(crate) use vectorized;

/// Sets `to` to `map` of each of `from`. `Vec::extend` would be compiled for the baseline alone.
/// If `from` may be long, the caller first makes room in `to`, since that can fail.
#[inline(always)]
pub(crate) fn map_into<A: Copy, B: Copy + Default>(
    from: &[A],
    to: &mut Vec<B>,
    map: impl Fn(A) -> B,
) {
    to.resize(from.len(), B::default());
    vectorized!(_ => map_each(from, to, map));
}

#[inline(always)]
fn map_each<A: Copy, B>(from: &[A], to: &mut [B], map: impl Fn(A) -> B) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = map(from);
    }
}

/// Asks for the memory at an address to be brought into the cache. Any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which reads nothing and cannot fault. Every x86-64 has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint, which reads nothing and cannot fault.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// [`prefetch`], for every cache line of `count` values.
#[inline(always)]
pub(crate) fn prefetch_all<T>(start: *const T, count: usize) {
    for offset in (0..count).step_by(64 / size_of::<T>()) {
        prefetch(start.wrapping_add(offset));
    }
}

/// Eight single-precision values in memory, aligned for one load.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Lanes(pub [f32; 8]);

impl Lanes {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x8<S> {
        f32x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, values: f32x8<S>) {
        values.store_array(&mut self.0);
    }
}

/// The number of pixels that kernels compute at a time.
pub(crate) const RUN: usize = 16;

/// [`RUN`] values in registers.
pub(crate) type Run<S> = [f64x8<S>; 2];

/// [`RUN`] values in memory, never split across cache lines.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct StoredRun([[f64; 8]; 2]);

impl StoredRun {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Run<S> {
        [f64x8::load_array_ref(simd, &self.0[0]), f64x8::load_array_ref(simd, &self.0[1])]
    }
}

/// Reads a run from the start of `values`, wherever that lies.
#[inline(always)]
pub(crate) fn load_run<S: Simd>(simd: S, values: &[f64]) -> Run<S> {
    let values = &values[..RUN];
    [f64x8::from_slice(simd, &values[..8]), f64x8::from_slice(simd, &values[8..])]
}

/// Sets each of `to` to the low 16 bits of what `map` gives for its value.
#[inline(always)]
pub(crate) fn map_to_u16<S: Simd>(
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

/// A vector padded to whole [`StoredRun`]s, so that kernels need no loop for the remainder.
#[derive(Clone, Default)]
pub(crate) struct Padded {
    runs: Vec<StoredRun>,
    len: usize,
}

impl Padded {
    /// Sets the length, leaving the values unspecified.
    #[inline]
    pub fn try_resize(&mut self, len: usize) -> Result<()> {
        self.runs.try_resize(len.div_ceil(RUN), StoredRun::default())?;
        self.len = len;
        Ok(())
    }

    #[inline(always)]
    pub fn blocks(&self) -> &[StoredRun] {
        &self.runs
    }
}

impl Deref for Padded {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &bytemuck::cast_slice(&self.runs)[..self.len]
    }
}

impl DerefMut for Padded {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut bytemuck::cast_slice_mut(&mut self.runs)[..self.len]
    }
}

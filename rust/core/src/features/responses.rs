//! The filters' responses along a band, handed to a visitor strip by strip.

use fearless_simd::{f32x16, prelude::*};

use super::aspect::Cursor;
use super::band::{FIELDS, FILTERS, Field, SIDE, TAPS, Times};
use super::patches::{LINES, Patches, Path, STRIP};
use crate::Result;
use crate::fields::gaf::{difference, summation};
use crate::simd::has_wide_registers;

/// Responses that are closer than this differ by rounding alone, as on a flat stretch.
pub(super) const ROUNDING: f32 = 2e-6;

/// The values in a vector.
pub(super) const LANES: usize = 16;

/// The vectors that hold a value for each filter.
pub(super) const HALVES: usize = FILTERS / LANES;

/// Angles are taken for this many times at once, so that memory does not grow with the series.
const SECTION: usize = 64 * STRIP;

/// The times whose responses are summed in registers together.
const HELD: usize = 6;

/// A value for each filter.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(super) struct PerFilter(pub [f32; FILTERS]);

/// [`PerFilter`], in registers.
pub(super) type Vectors<S> = [f32x16<S>; HALVES];

impl PerFilter {
    #[inline(always)]
    pub fn half<S: Simd>(&self, simd: S, half: usize) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0.as_chunks().0[half])
    }

    /// `WIDTH` halves, from `first`.
    #[inline(always)]
    pub fn halves<S: Simd, const WIDTH: usize>(&self, simd: S, first: usize) -> [f32x16<S>; WIDTH] {
        let mut halves = [self.half(simd, first); WIDTH];
        for (half, values) in halves.iter_mut().enumerate() {
            *values = self.half(simd, first + half);
        }
        halves
    }

    #[inline(always)]
    pub fn set_half<S: Simd>(&mut self, half: usize, values: f32x16<S>) {
        values.store_array(&mut self.0.as_chunks_mut().0[half]);
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Vectors<S> {
        [self.half(simd, 0), self.half(simd, 1)]
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, values: Vectors<S>) {
        self.set_half(0, values[0]);
        self.set_half(1, values[1]);
    }
}

/// The filters of one field of one band. A pixel that none of them weighs is never computed.
#[derive(Debug, Clone, Default)]
pub(super) struct Filters {
    taps: Vec<usize>,
    weights: Vec<PerFilter>,
}

impl Filters {
    /// The weights of one band.
    pub const PER_BAND: usize = FIELDS * TAPS * FILTERS;

    /// Takes one band's weights, of shape (fields, taps, filters).
    pub fn of_band(weights: &[f32]) -> [Filters; FIELDS] {
        let fields = weights.as_chunks::<FILTERS>().0.as_chunks::<TAPS>().0;
        std::array::from_fn(|field| Filters::new(&fields[field]))
    }

    fn new(weights: &[[f32; FILTERS]; TAPS]) -> Filters {
        let taps: Vec<usize> = (0..TAPS).filter(|&tap| weights[tap] != [0.0; FILTERS]).collect();
        let weights = taps.iter().map(|&tap| PerFilter(weights[tap])).collect();
        Filters { taps, weights }
    }
}

/// Something that is made of a band's responses.
pub(super) trait Visitor {
    /// Takes one field's responses at consecutive times of the band, from the one at `index`.
    /// Strips come in order, each for every field in turn. It must be `#[inline(always)]`.
    fn visit<S: Simd>(&mut self, simd: S, field: usize, index: usize, responses: &[PerFilter]);
}

/// One thread's working memory.
#[derive(Default)]
pub(super) struct Responder {
    patches: Patches,
    strip: Strip,
}

impl Responder {
    /// Shows `visitor` the responses of `filters` at `times` along `path`.
    #[inline(always)]
    pub fn walk<S: Simd>(
        &mut self,
        simd: S,
        path: &Path,
        filters: &[Filters; FIELDS],
        times: Times,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        let mut cursors = [Cursor::new(path.band.aspect, path.band.dilation); LINES];
        for done in (0..times.count).step_by(SECTION) {
            let section = times.part(done, SECTION);
            self.patches.set(path, section, &mut cursors)?;
            for index in (0..section.count).step_by(STRIP) {
                let count = STRIP.min(section.count - index);
                self.strip.gather(&self.patches, index);
                for (field, filters) in filters.iter().enumerate() {
                    self.strip.draw(simd, Field::ALL[field], filters);
                    self.strip.respond(simd, filters, count);
                    visitor.visit(simd, field, done + index, &self.strip.responses[..count]);
                }
            }
        }
        Ok(())
    }
}

/// A value for each time of a strip.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct PerTime([f32; STRIP]);

impl PerTime {
    #[inline(always)]
    fn part<S: Simd>(&self, simd: S, part: usize) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0.as_chunks().0[part])
    }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Strip {
    cos: [PerTime; LINES],
    sin: [PerTime; LINES],
    /// The pixels that the filters weigh, in the order of their taps.
    pixels: [PerTime; TAPS],
    responses: [PerFilter; STRIP],
}

impl Default for Strip {
    fn default() -> Self {
        bytemuck::Zeroable::zeroed()
    }
}

impl Strip {
    /// Fetches the angles of the patches from the one at `index`.
    #[inline(always)]
    fn gather(&mut self, patches: &Patches, index: usize) {
        for line in 0..LINES {
            let (cos, sin) = patches.angles(line, index);
            self.cos[line].0 = *cos;
            self.sin[line].0 = *sin;
        }
    }

    /// Computes the pixels of the patches gathered.
    #[inline(always)]
    fn draw<S: Simd>(&mut self, simd: S, field: Field, filters: &Filters) {
        for (place, tap) in filters.taps.iter().enumerate() {
            let row = tap % TAPS / SIDE;
            let column = SIDE + tap % SIDE;
            for part in 0..STRIP / LANES {
                let row = (self.cos[row].part(simd, part), self.sin[row].part(simd, part));
                let column = (self.cos[column].part(simd, part), self.sin[column].part(simd, part));
                let drawn = match field {
                    Field::Summation => summation(row, column),
                    Field::Difference => difference(row, column),
                    Field::Recurrence => (row.0 - column.0).abs(),
                };
                drawn.store_array(&mut self.pixels[place].0.as_chunks_mut().0[part]);
            }
        }
    }

    /// Computes the responses to the first `count` patches drawn.
    #[inline(always)]
    fn respond<S: Simd>(&mut self, simd: S, filters: &Filters, count: usize) {
        for group in 0..count.div_ceil(HELD).min(STRIP / HELD) {
            // Only registers of sixteen lanes can hold the sums of all the filters at once.
            if has_wide_registers::<S>() {
                self.sum::<S, HALVES>(simd, filters, group * HELD, 0);
            } else {
                self.sum::<S, 1>(simd, filters, group * HELD, 0);
                self.sum::<S, 1>(simd, filters, group * HELD, 1);
            }
        }
    }

    /// Computes `WIDTH` halves of the responses, from `half`, at [`HELD`] times from `time`.
    #[inline(always)]
    fn sum<S: Simd, const WIDTH: usize>(
        &mut self,
        simd: S,
        filters: &Filters,
        time: usize,
        half: usize,
    ) {
        let mut sums = [[f32x16::splat(simd, 0.0); WIDTH]; HELD];
        for (place, weights) in filters.weights.iter().enumerate() {
            let pixels = &self.pixels[place].0[time..time + HELD];
            for part in 0..WIDTH {
                let weights = weights.half(simd, half + part);
                for (held, sums) in sums.iter_mut().enumerate() {
                    sums[part] = weights.mul_add(pixels[held], sums[part]);
                }
            }
        }
        for (held, sums) in sums.iter().enumerate() {
            for (part, &sum) in sums.iter().enumerate() {
                self.responses[time + held].set_half(half + part, sum);
            }
        }
    }
}

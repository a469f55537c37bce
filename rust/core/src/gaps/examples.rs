//! The known stretches that a gap is filled from.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::blend::{Blend, closeness};
use super::channel::Channel;
use super::outline::{Cells, Excerpt, Outline};
use super::partners::Prediction;
use crate::Result;
use crate::anomalies::nearest::Memory;
use crate::workers::memory::{TryGrow, collect, copied, zeros};

/// The stretches that one gap is filled from. From 32 to 128, the error is the same.
const NEIGHBOURS: usize = 48;

/// With fewer stretches than this, their worth cannot be judged, and the line stays.
const FEWEST_NEIGHBOURS: usize = 6;

/// Two of them are at least a gap's length over this apart. Near copies would vouch for each other.
const GAP_PER_SEPARATION: usize = 8;

/// An odd number whose products scatter their bits: 2⁶⁴ over the golden ratio.
const SCRAMBLER: u64 = 0x9E37_79B9_7F4A_7C15;

/// The most samples of each stretch on which a filling is judged.
const PROBES: usize = 32;

/// The stretches of one part of a channel that could stand in for gaps of one outline.
pub(super) struct Examples<'a> {
    outline: Outline,
    cells: Cells,
    /// Where the part starts in the channel. Every other position counts from there.
    origin: usize,
    signal: Excerpt<'a>,
    starts: Vec<usize>,
    surroundings: Memory,
    help: Option<Help<'a>>,
}

/// What the other channels make of the same part.
struct Help<'a> {
    prediction: Excerpt<'a>,
    /// The signal less the prediction.
    residual: Excerpt<'a>,
    /// The prediction within each stretch.
    courses: Memory,
    /// The channels without which the prediction is poor.
    sources: Vec<&'a Channel>,
}

impl<'a> Examples<'a> {
    /// `prediction` is that of the other channels for `span`, and `times` are the whole channel's.
    pub fn gather(
        channel: &Channel,
        span: Range<usize>,
        outline: Outline,
        prediction: Option<Prediction<'a>>,
        times: Option<&'a [f64]>,
    ) -> Result<Examples<'a>> {
        let values = &channel.values[span.clone()];
        let times = times.map(|times| &times[span.clone()]);
        let signal = Excerpt::new(copied(values)?, times)?;
        let starts = known_stretches(channel, &span, outline)?;
        let cells = outline.cells();
        let patches = starts.iter().map(|&start| cells.surroundings(&signal, start));
        let surroundings = Memory::new(collect(patches)?)?;
        let mut help = None;
        if let Some(Prediction { values: prediction, sources }) = prediction {
            let residual =
                collect(values.iter().zip(&prediction).map(|(value, part)| value - part))?;
            let residual = Excerpt::new(residual, times)?;
            let prediction = Excerpt::new(prediction, times)?;
            let patches = starts.iter().map(|&start| cells.course(&prediction, start));
            let courses = Memory::new(collect(patches)?)?;
            help = Some(Help { prediction, residual, courses, sources });
        }
        Ok(Examples { outline, cells, origin: span.start, signal, starts, surroundings, help })
    }

    /// How far each sample of the gap at `start` lies over the line that stands in for it.
    pub fn corrections(&self, start: usize) -> Result<Vec<f64>> {
        let gap = start - self.origin;
        let mut corrections = zeros(self.outline.length)?;
        // The stand-in goes by the rows. This makes it the line that goes by the clock.
        self.add_departure(&mut corrections, -1.0, &self.signal, gap);
        let mut ranks: Vec<f32> = zeros(self.starts.len())?;
        self.surroundings.rank_all(&self.cells.surroundings(&self.signal, gap), &mut ranks);
        let trust = match &self.help {
            Some(help) => self.add_help(&mut corrections, help, &ranks, gap)?,
            None => 0.0,
        };
        if trust < 1.0
            && let Some(neighbours) = self.nearest(&ranks)?
        {
            let differences = self.cells.differences(&self.signal, &neighbours, gap);
            let weights = closeness(&squared_lengths(&differences));
            let alone =
                Blend::new(&weights, differences, self.departures(&self.signal, &neighbours));
            for (&start, share) in neighbours.iter().zip(&alone.shares) {
                self.add_departure(&mut corrections, (1.0 - trust) * share, &self.signal, start);
            }
        }
        Ok(corrections)
    }

    /// Adds the filling that draws on the other channels, times the trust that it earns against the
    /// channel's own, and returns that trust. They are compared on the stretches that are like the
    /// gap both in their surroundings, by `own_ranks`, and in what the other channels did meanwhile.
    fn add_help(
        &self,
        sums: &mut [f64],
        help: &Help,
        own_ranks: &[f32],
        gap: usize,
    ) -> Result<f64> {
        let Help { prediction, residual, courses, sources } = help;
        let mut ranks: Vec<f32> = zeros(own_ranks.len())?;
        courses.rank_all(&self.cells.course(prediction, gap), &mut ranks);
        for (rank, own_rank) in ranks.iter_mut().zip(own_ranks) {
            *rank += own_rank;
        }
        let Some(neighbours) = self.nearest(&ranks)? else {
            // No stretch is long enough for a trial, but each band has passed a test of its own.
            self.add_departure(sums, 1.0, prediction, gap);
            return Ok(1.0);
        };
        let neighbours = self.as_well_served(sources, neighbours, gap);

        let differences = self.cells.differences(&self.signal, &neighbours, gap);
        let mut squares = squared_lengths(&differences);
        for (square, &start) in squares.iter_mut().zip(&neighbours) {
            *square += self.cells.course_distance(prediction, start, gap);
        }
        let weights = closeness(&squares);
        let alone = Blend::new(&weights, differences, self.departures(&self.signal, &neighbours));
        let differences = self.cells.differences(residual, &neighbours, gap);
        let helped = Blend::new(&weights, differences, self.departures(residual, &neighbours));
        let trust = alone.trust_in(&helped);

        self.add_departure(sums, trust, prediction, gap);
        for (&start, share) in neighbours.iter().zip(&helped.shares) {
            self.add_departure(sums, trust * share, residual, start);
        }
        Ok(trust)
    }

    /// If all `channels` went on during the gap, those of the stretches in which they did too,
    /// unless that leaves under half.
    fn as_well_served(&self, channels: &[&Channel], starts: Vec<usize>, gap: usize) -> Vec<usize> {
        let is_whole = |start: &usize| {
            let stretch = self.origin + start..self.origin + start + self.outline.length;
            let mut gaps = channels.iter().flat_map(|channel| channel.gaps_within(stretch.clone()));
            gaps.all(|gap| gap.len() <= self.outline.negligible())
        };
        let whole: Vec<usize> = starts.iter().copied().filter(is_whole).collect();
        let is_enough = whole.len() >= FEWEST_NEIGHBOURS.max(starts.len() / 2);
        if is_enough && is_whole(&gap) { whole } else { starts }
    }

    fn add_departure(&self, sums: &mut [f64], factor: f64, signal: &Excerpt, start: usize) {
        for (offset, sum) in sums.iter_mut().enumerate() {
            *sum += factor * self.outline.departure(signal, start, offset);
        }
    }

    /// A row for each stretch, with its departures at the probes.
    fn departures(&self, signal: &Excerpt, starts: &[usize]) -> DMatrix<f64> {
        let step = self.outline.length.div_ceil(PROBES);
        DMatrix::from_fn(starts.len(), self.outline.length.div_ceil(step), |row, probe| {
            self.outline.departure(signal, starts[row], probe * step)
        })
    }

    /// The starts of the stretches with the lowest `ranks` that are well apart, if there are enough.
    fn nearest(&self, ranks: &[f32]) -> Result<Option<Vec<usize>>> {
        let separation = (self.outline.length / GAP_PER_SEPARATION).max(1);
        let run = separation.div_ceil(self.outline.stride());
        // Ties are broken as if by lot. In a noiseless signal they are common, and always taking
        // the earliest would put an edge at the same place in every neighbour.
        let lot = |start: usize| {
            (start as u64).wrapping_mul(start as u64 ^ SCRAMBLER).wrapping_mul(SCRAMBLER)
        };
        let order = |a: &(f32, usize), b: &(f32, usize)| {
            a.0.total_cmp(&b.0).then_with(|| lot(a.1).cmp(&lot(b.1)))
        };
        let runs = ranks.chunks(run).zip(self.starts.chunks(run));
        let mut leaders = collect(runs.filter_map(|(ranks, starts)| {
            ranks.iter().copied().zip(starts.iter().copied()).min_by(order)
        }))?;
        // A chosen leader rules out at most the two beside it.
        if leaders.len() > 3 * NEIGHBOURS {
            leaders.select_nth_unstable_by(3 * NEIGHBOURS, order);
            leaders.truncate(3 * NEIGHBOURS);
        }
        leaders.sort_unstable_by(order);
        let mut chosen: Vec<usize> = Vec::new();
        for (_, start) in leaders {
            if chosen.iter().all(|other| other.abs_diff(start) >= separation) {
                chosen.push(start);
            }
        }
        chosen.truncate(NEIGHBOURS);
        Ok((chosen.len() >= FEWEST_NEIGHBOURS).then_some(chosen))
    }
}

fn squared_lengths(rows: &DMatrix<f64>) -> DVector<f64> {
    rows.component_mul(rows).column_sum()
}

/// The starts of the stretches in `span` that neither hold nor touch a gap that matters.
fn known_stretches(channel: &Channel, span: &Range<usize>, outline: Outline) -> Result<Vec<usize>> {
    let first = span.start + outline.before;
    let end = (span.end + 1).saturating_sub(outline.length + outline.after);
    let gaps = channel.gaps_within(span.clone());
    let mut obstacles = gaps.iter().filter(|gap| gap.len() > outline.negligible()).peekable();
    let mut starts = Vec::new();
    for start in (first..end).step_by(outline.stride()) {
        while obstacles.next_if(|gap| gap.end < start).is_some() {}
        if obstacles.peek().is_none_or(|gap| gap.start > start + outline.length) {
            starts.try_push(start - span.start)?;
        }
    }
    Ok(starts)
}

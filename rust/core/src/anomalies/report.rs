//! What a run of samples showed, and how the measures' scores are placed on its samples.

use bytemuck::{Pod, Zeroable};

use super::alarms::{compressed, flattened};
use super::events::EVENT_GAP;
use crate::Result;
use crate::workers::memory::{TryGrow, zeros};

/// What the shapes around an alarm add to its score, for each unit of their oddness. Of two like
/// surprises, the one that also bends the shape is the worse.
const SUPPORT: f32 = 0.1;

/// Shapes are an incident of their own if they are odder than this power of their oddness at any
/// nearby alarm. The larger an incident, the further from it the oddest patch may lie.
const UNEXPLAINED: f32 = 1.2;

/// Such an incident takes in the samples around its peak that reach this share of its squares.
const CREST: f32 = 0.95;

/// The wide scales cannot place a peak more closely than this many samples: one hop of the widest.
const BLUR: usize = 64;

/// Which samples a score is given to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Timing {
    /// The last one that it depends on, as in a live stream.
    Causal,
    /// The one in the middle of those. An alarm is then ranked by what all the scales say of it.
    Hindsight,
}

/// The highest score at a sample.
#[derive(Debug, Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Finding {
    /// Over 1 is an alarm.
    pub score: f32,
    /// The signal that gave it.
    pub signal: u32,
    /// What goes on there from an earlier alarm.
    pub(super) aftermath: Aftermath,
}

/// A measure that is still past its limit, though its alarm is over.
#[derive(Debug, Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Aftermath {
    pub signal: u32,
    /// The samples since its episode began, or 0 if there is none.
    pub age: u16,
    /// It is 1 if the signal's motion is odd, and 0 if only its level is.
    pub is_restless: u16,
}

/// What was expected of a sample, in its channel's own units.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Band {
    /// The value.
    pub expected: f64,
    /// How far from it the sample may be.
    pub margin: f64,
}

/// What a run of samples showed.
#[derive(Default)]
pub struct Report {
    /// One for each sample.
    pub findings: Vec<Finding>,
    /// For each signal, one for each sample. It is empty unless they were asked for.
    pub bands: Vec<Vec<Band>>,
}

/// What is known in hindsight of the shapes around one sample of one channel.
#[derive(Clone, Copy, Zeroable)]
struct Surroundings {
    /// The sum of the squared ratios of the scales, each centred here.
    squares: f32,
    /// The score of the channel's alarm here, or 0.
    alarm: f32,
    /// Whether any scale is past its limit.
    is_odd: bool,
    /// Whether a finer measure accounts for that.
    is_explained: bool,
}

/// Collects the scores of a run. Times count from the start of the stream.
pub(super) struct ScoreSheet<'a> {
    findings: Vec<Finding>,
    /// For each channel. It is empty for causal scores.
    surroundings: Vec<Vec<Surroundings>>,
    run: &'a [&'a [f64]],
    first_time: u64,
    /// The signal that is being judged, and its channel.
    signal: usize,
    channel: usize,
}

impl<'a> ScoreSheet<'a> {
    pub fn new(run: &'a [&'a [f64]], first_time: u64, timing: Timing) -> Result<ScoreSheet<'a>> {
        let length = run[0].len();
        let mut surroundings = Vec::new();
        if timing == Timing::Hindsight {
            for _ in run {
                surroundings.try_push(zeros(length)?)?;
            }
        }
        let findings = zeros(length)?;
        Ok(ScoreSheet { findings, surroundings, run, first_time, signal: 0, channel: 0 })
    }

    pub fn turn_to(&mut self, signal: usize, channel: usize) {
        (self.signal, self.channel) = (signal, channel);
    }

    pub fn has_hindsight(&self) -> bool {
        !self.surroundings.is_empty()
    }

    /// The time that a measure speaks of, if it reads the `reach` samples up to `time`.
    #[inline]
    pub fn place(&self, time: u64, reach: u64) -> u64 {
        if self.has_hindsight() { time.saturating_sub(reach / 2) } else { time }
    }

    /// Keeps the score if it is the highest at its place, and the channel has a value there.
    #[inline]
    pub fn raise(&mut self, place: u64, score: f64) {
        let score = score as f32;
        self.raise_at(self.index(place), score);
        if score > 1.0
            && let Some(surroundings) = self.surroundings_at(place)
        {
            surroundings.alarm = surroundings.alarm.max(score);
            surroundings.is_explained = true;
        }
    }

    /// Notes the ratio of one scale, whether or not it is reported.
    #[inline]
    pub fn add_shape(&mut self, place: u64, ratio: f64) {
        if let Some(surroundings) = self.surroundings_at(place) {
            surroundings.squares += (ratio * ratio) as f32;
            surroundings.is_odd |= ratio > 1.0;
        }
    }

    /// Notes that odd shapes around this place belong to an earlier alarm.
    pub fn explain(&mut self, place: u64) {
        if let Some(surroundings) = self.surroundings_at(place) {
            surroundings.is_explained = true;
        }
    }

    /// Notes that an episode goes on. Of several, that of the latest incident is kept.
    pub fn prolong(&mut self, place: u64, age: u64, is_restless: bool) {
        let index = self.index(place);
        let Some(Finding { aftermath, .. }) = self.findings.get_mut(index) else { return };
        let (signal, age) = (self.signal as u32, age.min(u16::MAX.into()) as u16);
        if aftermath.age > 0 && aftermath.signal == signal {
            aftermath.is_restless |= u16::from(is_restless);
        } else if aftermath.age == 0 || age < aftermath.age {
            *aftermath = Aftermath { signal, age, is_restless: is_restless.into() };
        }
    }

    pub fn finish(mut self) -> Vec<Finding> {
        for (channel, surroundings) in std::mem::take(&mut self.surroundings).iter().enumerate() {
            self.turn_to(channel, channel);
            self.support_alarms(surroundings);
            self.raise_unexplained(surroundings);
        }
        self.findings
    }

    /// Gives the evidence of all scales to the worst sample of each alarm, which places it best.
    fn support_alarms(&mut self, surroundings: &[Surroundings]) {
        let alarms = surroundings.iter().enumerate().filter(|(_, at)| at.alarm > 0.0);
        let mut alarms = alarms.peekable();
        while let Some((mut last, first)) = alarms.next() {
            let (mut oddest, mut squares) = (last, first.squares);
            while let Some((index, at)) = alarms.next_if(|&(index, _)| index <= last + EVENT_GAP) {
                if at.squares > squares {
                    (oddest, squares) = (index, at.squares);
                }
                last = index;
            }
            let worst = worst_alarm_near(surroundings, oddest, EVENT_GAP);
            let supported = surroundings[worst].alarm + SUPPORT * squares.sqrt().min(1.0);
            self.raise_at(worst, supported.max(score_of_shapes(squares)));
        }
    }

    /// Raises the oddest sample of each odd stretch, unless a finer measure accounts for it.
    fn raise_unexplained(&mut self, surroundings: &[Surroundings]) {
        let mut start = 0;
        for stretch in surroundings.chunk_by(|a, b| a.is_odd == b.is_odd) {
            let explained = stretch.iter().filter(|at| at.is_explained).map(|at| at.squares);
            let least = explained.fold(0.0, f32::max).powf(UNEXPLAINED);
            let odd = (start..).zip(stretch).filter(|(_, at)| at.is_odd && at.squares > least);
            if let Some((peak, _)) = odd.max_by(|a, b| a.1.squares.total_cmp(&b.1.squares)) {
                self.raise_crest(surroundings, peak);
            }
            start += stretch.len();
        }
    }

    fn raise_crest(&mut self, surroundings: &[Surroundings], peak: usize) {
        let squares = surroundings[peak].squares;
        let worst = worst_alarm_near(surroundings, peak, BLUR);
        if surroundings[worst].alarm > 0.0 {
            return self.raise_at(worst, score_of_shapes(squares));
        }
        let is_on_crest = |&index: &usize| surroundings[index].squares > CREST * squares;
        let before = (0..peak).rev().take_while(is_on_crest);
        for index in before.chain((peak..surroundings.len()).take_while(is_on_crest)) {
            self.raise_at(index, flattened(surroundings[index].squares.sqrt().into()) as f32);
        }
        self.raise_at(peak, score_of_shapes(squares));
    }

    /// A time before the run gives an index past its end.
    #[inline]
    fn index(&self, time: u64) -> usize {
        time.wrapping_sub(self.first_time) as usize
    }

    #[inline]
    fn raise_at(&mut self, index: usize, score: f32) {
        let Some(finding) = self.findings.get_mut(index) else { return };
        if score > finding.score && !self.run[self.channel][index].is_nan() {
            (finding.score, finding.signal) = (score, self.signal as u32);
        }
    }

    /// It is `None` for a relation, which has no shapes.
    #[inline]
    fn surroundings_at(&mut self, place: u64) -> Option<&mut Surroundings> {
        let index = self.index(place);
        self.surroundings.get_mut(self.signal)?.get_mut(index)
    }
}

fn score_of_shapes(squares: f32) -> f32 {
    compressed(squares.sqrt().into()) as f32
}

/// The sample with the highest alarm within `reach` of `index`, or any of those if there is none.
fn worst_alarm_near(surroundings: &[Surroundings], index: usize, reach: usize) -> usize {
    let near = index.saturating_sub(reach)..surroundings.len().min(index + reach + 1);
    // The bits of numbers that are not negative sort as the numbers do.
    near.max_by_key(|&other| surroundings[other].alarm.to_bits()).unwrap_or(index)
}

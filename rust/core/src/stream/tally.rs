//! The counts of a Markov transition field, kept current as points arrive, leave and change bin.
//!
//! Each point carries a label. The first labels are the bins themselves. The others belong to
//! large groups of equal values, and have counts of their own, so that such a group changes bin
//! by moving counts and not points.

use super::wrap;
use crate::fields::mtf::Counts;
use crate::series::segments::Segments;

pub(super) struct Tally {
    pub counts: Counts,
    /// The same counts by label. Only those that involve a group's label are kept right.
    by_label: Counts,
    bins: usize,
    bin_of_label: Vec<u16>,
    most_labels: usize,
    unused_labels: Vec<u16>,
    /// The label in each slot of the ring.
    labels: Vec<u16>,
    oldest: usize,
    segment_at: Vec<u32>,
    segment_starts: Vec<u32>,
}

const ADD: u32 = 1;
const REMOVE: u32 = ADD.wrapping_neg();

fn change(count: &mut u32, by: u32) {
    *count = count.wrapping_add(by);
}

impl Tally {
    /// A full window whose points are labelled with their bins. The segments must not overlap.
    pub fn new(labels: Vec<u16>, segments: &Segments, bins: usize, most_groups: usize) -> Tally {
        let ranges = segments.ranges();
        let segment_at: Vec<u32> =
            ranges.iter().zip(0..).flat_map(|(range, k)| range.clone().map(move |_| k)).collect();
        let most_labels = bins + most_groups;
        let mut counts = Counts::default();
        counts.count_steps(&labels, bins);
        counts.count_points(&labels, bins, segments);
        let (steps, points) = (vec![0; most_labels.pow(2)], vec![0; most_labels * ranges.len()]);
        Tally {
            counts,
            by_label: Counts { steps, points },
            bins,
            bin_of_label: (0..bins as u16).collect(),
            most_labels,
            unused_labels: Vec::new(),
            labels,
            oldest: 0,
            segment_at,
            segment_starts: ranges.iter().map(|range| range.start as u32).collect(),
        }
    }

    /// The slot that the next point will take.
    pub fn oldest(&self) -> usize {
        self.oldest
    }

    pub fn window(&self) -> usize {
        self.labels.len()
    }

    pub fn bin_of(&self, label: u16) -> u16 {
        self.bin_of_label[usize::from(label)]
    }

    pub fn is_own(&self, label: u16) -> bool {
        usize::from(label) >= self.bins
    }

    fn label_at(&self, position: usize) -> u16 {
        self.labels[wrap(self.oldest + position, self.labels.len())]
    }

    #[inline]
    fn count_step(&mut self, from: u16, to: u16, by: u32) {
        let (from, to) = (usize::from(from), usize::from(to));
        let (a, b) = (usize::from(self.bin_of_label[from]), usize::from(self.bin_of_label[to]));
        change(&mut self.counts.steps[a * self.bins + b], by);
        change(&mut self.by_label.steps[from * self.most_labels + to], by);
    }

    #[inline]
    fn count_point(&mut self, label: u16, segment: usize, by: u32) {
        let (label, side) = (usize::from(label), self.segment_starts.len());
        change(&mut self.counts.points[usize::from(self.bin_of_label[label]) * side + segment], by);
        change(&mut self.by_label.points[label * side + segment], by);
    }

    /// Drops the oldest point and adds one with this label. The window has at least two.
    pub fn slide(&mut self, label: u16) {
        let (window, side) = (self.labels.len(), self.segment_starts.len());
        self.count_step(self.label_at(0), self.label_at(1), REMOVE);
        self.count_step(self.label_at(window - 1), label, ADD);
        self.count_point(self.label_at(0), 0, REMOVE);
        self.count_point(label, side - 1, ADD);

        // The first point of every other segment becomes the last of the segment before it.
        let has_groups = self.bin_of_label.len() > self.bins + self.unused_labels.len();
        let (labels, bin_of_label) = (self.labels.as_slice(), self.bin_of_label.as_slice());
        let (points, own) =
            (self.counts.points.as_mut_slice(), self.by_label.points.as_mut_slice());
        let shift = |points: &mut [u32], at: usize| {
            change(&mut points[at + 1], REMOVE);
            change(&mut points[at], ADD);
        };
        for (segment, &next_start) in self.segment_starts[1..].iter().enumerate() {
            let mut row = usize::from(labels[wrap(self.oldest + next_start as usize, window)]);
            if has_groups {
                shift(own, row * side + segment);
                row = bin_of_label[row].into();
            }
            shift(points, row * side + segment);
        }
        self.labels[self.oldest] = label;
        self.oldest = wrap(self.oldest + 1, window);
    }

    pub fn relabel(&mut self, slot: usize, label: u16) {
        let window = self.labels.len();
        let position = wrap(slot + window - self.oldest, window);
        let old = std::mem::replace(&mut self.labels[slot], label);
        for (label, by) in [(old, REMOVE), (label, ADD)] {
            self.count_point(label, self.segment_at[position] as usize, by);
            if position > 0 {
                self.count_step(self.label_at(position - 1), label, by);
            }
            if position + 1 < window {
                self.count_step(label, self.label_at(position + 1), by);
            }
        }
    }

    /// A label for one group, which starts in `bin`.
    pub fn take_label(&mut self, bin: u16) -> u16 {
        let label = self.unused_labels.pop().unwrap_or_else(|| {
            self.bin_of_label.push(bin);
            self.bin_of_label.len() as u16 - 1
        });
        self.bin_of_label[usize::from(label)] = bin;
        label
    }

    /// Takes back a label that no point carries any more.
    pub fn return_label(&mut self, label: u16) {
        self.unused_labels.push(label);
    }

    /// Moves all the points of a group's own label to another bin.
    pub fn move_label(&mut self, label: u16, bin: u16) {
        let (label, bins, side) = (usize::from(label), self.bins, self.segment_starts.len());
        let old = self.bin_of_label[label];
        for (bin, by) in [(old, REMOVE), (bin, ADD)] {
            self.bin_of_label[label] = bin;
            let bin = usize::from(bin);
            let own = &self.by_label.points[label * side..][..side];
            for (count, own) in self.counts.points[bin * side..].iter_mut().zip(own) {
                change(count, own.wrapping_mul(by));
            }
            for (other, &other_bin) in self.bin_of_label.iter().enumerate() {
                let leaving = self.by_label.steps[label * self.most_labels + other];
                let entering = self.by_label.steps[other * self.most_labels + label];
                if leaving | entering != 0 {
                    let (steps, other_bin) = (&mut self.counts.steps, usize::from(other_bin));
                    change(&mut steps[bin * bins + other_bin], leaving.wrapping_mul(by));
                    if other != label {
                        change(&mut steps[other_bin * bins + bin], entering.wrapping_mul(by));
                    }
                }
            }
        }
    }
}

//! Bin edges that follow a sliding window. Only the values that an edge passes change bin.

use super::groups::{BOTTOM, Group, GroupId, Groups, TOP};
use super::tally::Tally;
use crate::fields::mtf::Counts;
use crate::series::bins::{Binner, quantile_rank, uniform_edge};
use crate::series::segments::Segments;
use crate::series::{Binning, Extent};

/// An edge, as a place among the sorted groups.
#[derive(Clone, Copy)]
struct Cursor {
    /// The highest group at or below the edge, and its value.
    group: GroupId,
    value: f64,
    /// The number of points at or below the edge.
    below: u32,
}

enum Targets {
    Ranks(Vec<u32>),
    /// Edges spread over this extent.
    Uniform(Extent, Vec<f64>),
    Fixed(Vec<f64>),
}

pub(super) struct MovingBins {
    groups: Groups,
    tally: Tally,
    cursors: Vec<Cursor>,
    targets: Targets,
    /// A group gets a label of its own at this size, and keeps it until it has halved.
    large: u32,
    /// Groups that an edge has passed, and that the tally has yet to hear of.
    passed: Vec<GroupId>,
}

impl MovingBins {
    pub fn new(values: &[f64], binning: &Binning, channel: usize, segments: &Segments) -> Self {
        let (window, bins) = (values.len(), binning.count());
        let mut groups = Groups::new(values);
        let extent = groups.extent();
        let mut binner = Binner::default();
        binner.find_edges(binning, values, extent, channel);
        binner.assign(values);

        let mut cursor = Cursor { group: BOTTOM, value: f64::NEG_INFINITY, below: 0 };
        let mut cursors = Vec::new();
        for (&edge, bin) in binner.edges.iter().chain([&f64::MAX]).zip(0..) {
            while groups[groups[cursor.group].higher].value <= edge {
                let id = groups[cursor.group].higher;
                (groups[id].bin, groups[id].label) = (bin, bin);
                let Group { value, size, .. } = groups[id];
                cursor = Cursor { group: id, value, below: cursor.below + size };
            }
            cursors.push(cursor);
        }
        cursors.pop();

        // Moving a group costs its size, or with its own label the number of labels.
        let large = window.isqrt().max(window / 256).max(8);
        let mut moving = MovingBins {
            groups,
            tally: Tally::new(binner.bins, segments, bins, window / (large / 2) + 1),
            cursors,
            targets: match binning {
                Binning::Quantile(_) => Targets::Ranks(
                    (0..bins - 1).map(|edge| quantile_rank(edge, bins, window) as u32).collect(),
                ),
                Binning::Uniform(_) => Targets::Uniform(extent, binner.edges),
                Binning::Fixed(_) => Targets::Fixed(binner.edges),
            },
            large: large as u32,
            passed: Vec::new(),
        };
        let mut id = cursor.group;
        while id != BOTTOM {
            moving.review_label(id);
            id = moving.groups[id].lower;
        }
        moving
    }

    pub fn counts(&self) -> &Counts {
        &self.tally.counts
    }

    pub fn slide(&mut self, value: f64) {
        let slot = self.tally.oldest();
        let left = self.groups.remove(slot);
        let Group { value: old, size: remaining, lower, .. } = self.groups[left];
        let mut bin = 0;
        for cursor in &mut self.cursors {
            cursor.below -= u32::from(old <= cursor.value);
            if remaining == 0 && cursor.group == left {
                (cursor.group, cursor.value) = (lower, self.groups[lower].value);
            }
            cursor.below += u32::from(value <= cursor.value);
            bin += u16::from(value > cursor.value);
        }
        let joined = self.groups.insert(slot, value);
        let group = &mut self.groups[joined];
        if group.size == 1 {
            (group.bin, group.label) = (bin, bin);
        }
        self.tally.slide(group.label);
        if remaining > 0 {
            self.review_label(left);
        }
        self.review_label(joined);
        self.settle();
    }

    /// Gives a label of its own to a group that has grown, and takes it from one that has shrunk.
    fn review_label(&mut self, id: GroupId) {
        let Group { size, bin, label, .. } = self.groups[id];
        if !self.tally.is_own(label) && size >= self.large {
            let label = self.tally.take_label(bin);
            self.relabel(id, label);
        } else if self.tally.is_own(label) && size < self.large / 2 {
            self.relabel(id, bin);
            self.tally.return_label(label);
        }
    }

    fn relabel(&mut self, id: GroupId, label: u16) {
        self.groups.members(id).for_each(|slot| self.tally.relabel(slot, label));
        self.groups[id].label = label;
    }

    /// Walks each edge to where it belongs, then tells the tally of the groups that it passed.
    fn settle(&mut self) {
        let (lowest, highest) = (self.groups[BOTTOM].higher, self.groups[TOP].lower);
        let MovingBins { groups, cursors, passed, .. } = self;
        if let Targets::Uniform(spanned, edges) = &mut self.targets {
            let extent = groups.extent();
            if extent != *spanned {
                edges.clear();
                edges
                    .extend((0..cursors.len()).map(|k| uniform_edge(k, cursors.len() + 1, extent)));
                *spanned = extent;
            }
        }
        match &self.targets {
            Targets::Ranks(ranks) => {
                let under_highest = self.tally.window() as u32 - groups[highest].size;
                // As in a batch, the maximum gets its own bin sooner than share the only one.
                let is_one_bin = lowest != highest && ranks[0] >= under_highest;
                for (cursor, &rank) in cursors.iter_mut().zip(ranks) {
                    let rank = if is_one_bin { under_highest - 1 } else { rank };
                    cursor.walk(groups, passed, |_, lesser_points| lesser_points <= rank);
                }
            }
            Targets::Uniform(_, edges) | Targets::Fixed(edges) => {
                for (cursor, &edge) in cursors.iter_mut().zip(edges) {
                    cursor.walk(groups, passed, |value, _| value <= edge);
                }
            }
        }
        while let Some(id) = self.passed.pop() {
            let Group { bin, label, .. } = self.groups[id];
            if self.tally.bin_of(label) == bin {
                continue;
            }
            if self.tally.is_own(label) {
                self.tally.move_label(label, bin);
            } else {
                self.relabel(id, bin);
            }
        }
    }
}

impl Cursor {
    /// Moves to the highest group for which `is_below(value, number of lesser points)` holds.
    #[inline]
    fn walk(
        &mut self,
        groups: &mut Groups,
        passed: &mut Vec<GroupId>,
        is_below: impl Fn(f64, u32) -> bool,
    ) {
        loop {
            let here = groups[self.group];
            if self.group != BOTTOM && !is_below(here.value, self.below - here.size) {
                groups[self.group].bin += 1;
                passed.push(self.group);
                (self.group, self.below) = (here.lower, self.below - here.size);
            } else if here.higher != TOP && is_below(groups[here.higher].value, self.below) {
                groups[here.higher].bin -= 1;
                passed.push(here.higher);
                (self.group, self.below) = (here.higher, self.below + groups[here.higher].size);
            } else {
                self.value = here.value;
                return;
            }
        }
    }
}

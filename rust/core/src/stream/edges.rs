//! Bin edges that follow a sliding window. Only the values that an edge passes change bin.

use super::groups::{BOTTOM, Group, GroupId, Groups, TOP};
use super::transitions::MovingCounts;
use crate::Result;
use crate::series::bins::{Binner, quantile_rank, uniform_edge};
use crate::series::counts::Counts;
use crate::series::segments::Segments;
use crate::series::{Binning, Extent};
use crate::workers::memory::TryGrow;

/// The size at which a group of equal values gets a tag of its own. It keeps the tag until it has
/// halved.
///
/// Changing a group's bin costs its size, or with its own tag the number of tags, and the square
/// root of the window balances the two. The counts by tag grow with the square of their number,
/// so at most 256 groups can be this large at once. A group of under 8 is always cheap to move.
fn large_group_size(window: usize) -> usize {
    window.isqrt().max(window / 256).max(8)
}

/// The most groups of a window that can have tags of their own.
pub(super) fn most_large_groups(window: usize) -> usize {
    window / (large_group_size(window) / 2) + 1
}

/// An edge, as a place among the sorted groups.
#[derive(Clone, Copy)]
struct Cursor {
    /// The highest group at or below the edge, and its value.
    group: GroupId,
    value: f64,
    /// The number of points at or below the edge.
    below: u32,
}

/// Where the cursors belong.
enum Targets {
    /// At the points of these ranks.
    Ranks(Vec<u32>),
    /// At edges that are spread evenly over the extent.
    Uniform(Extent, Vec<f64>),
    Fixed(Vec<f64>),
}

pub(super) struct MovingBins {
    groups: Groups,
    counts: MovingCounts,
    cursors: Vec<Cursor>,
    targets: Targets,
    large_group_size: u32,
    /// Groups that an edge has passed, and that are still counted in their old bins.
    passed: Vec<GroupId>,
}

impl MovingBins {
    pub fn new(
        values: &[f64],
        binning: &Binning,
        channel: usize,
        segments: &Segments,
    ) -> Result<Self> {
        let window = values.len();
        let bins = binning.count();
        let mut groups = Groups::new(values)?;
        let extent = groups.extent();
        let mut binner = Binner::default();
        binner.find_edges(binning, values, extent, channel)?;
        binner.assign(values)?;

        let cursors = place_cursors(&mut groups, &binner.edges);
        let rank_of = |edge| quantile_rank(edge, bins, window) as u32;
        let targets = match binning {
            Binning::Quantile(_) => Targets::Ranks((0..bins - 1).map(rank_of).collect()),
            Binning::Uniform(_) => Targets::Uniform(extent, binner.edges),
            Binning::Fixed(_) => Targets::Fixed(binner.edges),
        };
        let mut moving = MovingBins {
            groups,
            counts: MovingCounts::new(binner.bins, segments, bins, most_large_groups(window))?,
            cursors,
            targets,
            large_group_size: large_group_size(window) as u32,
            passed: Vec::new(),
        };
        let mut id = moving.groups.highest();
        while id != BOTTOM {
            moving.update_tag(id);
            id = moving.groups[id].lower;
        }
        Ok(moving)
    }

    pub fn counts(&self) -> &Counts {
        self.counts.by_bin()
    }

    /// Drops the oldest point and adds this one.
    pub fn slide(&mut self, value: f64) -> Result<()> {
        let slot = self.counts.oldest_slot();
        let left = self.groups.remove(slot);
        let Group { value: old_value, size: remaining, lower, .. } = self.groups[left];
        let mut bin = 0;
        for cursor in &mut self.cursors {
            cursor.below -= u32::from(old_value <= cursor.value);
            if remaining == 0 && cursor.group == left {
                cursor.group = lower;
                cursor.value = self.groups[lower].value;
            }
            cursor.below += u32::from(value <= cursor.value);
            bin += u16::from(value > cursor.value);
        }
        let joined = self.groups.insert(slot, value);
        let group = &mut self.groups[joined];
        if group.size == 1 {
            group.bin = bin;
            group.tag = bin;
        }
        self.counts.slide(group.tag);
        if remaining > 0 {
            self.update_tag(left);
        }
        self.update_tag(joined);
        self.move_cursors()?;
        self.recount_passed_groups();
        Ok(())
    }

    /// Gives a tag of its own to a group that has grown, and takes it from one that has shrunk.
    fn update_tag(&mut self, id: GroupId) {
        let Group { size, bin, tag, .. } = self.groups[id];
        let has_own_tag = self.counts.is_own_tag(tag);
        if !has_own_tag && size >= self.large_group_size {
            let own_tag = self.counts.take_tag(bin);
            self.retag(id, own_tag);
        } else if has_own_tag && size < self.large_group_size / 2 {
            self.retag(id, bin);
            self.counts.return_tag(tag);
        }
    }

    fn retag(&mut self, id: GroupId, tag: u16) {
        for slot in self.groups.members(id) {
            self.counts.retag(slot, tag);
        }
        self.groups[id].tag = tag;
    }

    /// Walks each cursor to its target.
    fn move_cursors(&mut self) -> Result<()> {
        let MovingBins { groups, counts, cursors, targets, passed, .. } = self;
        targets.follow(groups);
        match targets {
            Targets::Ranks(ranks) => {
                let under_highest = counts.window() as u32 - groups[groups.highest()].size;
                // If every point would fall in the first bin, the edges go just below the maximum,
                // as they do in a batch.
                let is_one_bin = under_highest > 0 && ranks[0] >= under_highest;
                for (cursor, &mut rank) in cursors.iter_mut().zip(ranks) {
                    let rank = if is_one_bin { under_highest - 1 } else { rank };
                    cursor.walk(groups, passed, |_, lesser_points| lesser_points <= rank)?;
                }
            }
            Targets::Uniform(_, edges) | Targets::Fixed(edges) => {
                for (cursor, &mut edge) in cursors.iter_mut().zip(edges) {
                    cursor.walk(groups, passed, |value, _| value <= edge)?;
                }
            }
        }
        Ok(())
    }

    fn recount_passed_groups(&mut self) {
        while let Some(id) = self.passed.pop() {
            let Group { bin, tag, .. } = self.groups[id];
            if self.counts.bin_of(tag) == bin {
                continue;
            }
            if self.counts.is_own_tag(tag) {
                self.counts.move_tag(tag, bin);
            } else {
                self.retag(id, bin);
            }
        }
    }
}

/// Sets every group's bin, and returns a cursor for each edge.
fn place_cursors(groups: &mut Groups, edges: &[f64]) -> Vec<Cursor> {
    let mut cursor = Cursor { group: BOTTOM, value: f64::NEG_INFINITY, below: 0 };
    let mut cursors = Vec::new();
    for (&top_of_bin, bin) in edges.iter().chain([&f64::MAX]).zip(0..) {
        while groups[groups[cursor.group].higher].value <= top_of_bin {
            let id = groups[cursor.group].higher;
            let group = &mut groups[id];
            group.bin = bin;
            group.tag = bin;
            cursor = Cursor { group: id, value: group.value, below: cursor.below + group.size };
        }
        cursors.push(cursor);
    }
    // The top of the last bin is not an edge.
    cursors.pop();
    cursors
}

impl Targets {
    /// Spreads uniform edges over the extent that the groups now have.
    fn follow(&mut self, groups: &Groups) {
        if let Targets::Uniform(extent, edges) = self
            && *extent != groups.extent()
        {
            *extent = groups.extent();
            let bins = edges.len() + 1;
            for (index, edge) in edges.iter_mut().enumerate() {
                *edge = uniform_edge(index, bins, *extent);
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
    ) -> Result<()> {
        loop {
            let here = groups[self.group];
            if self.group != BOTTOM && !is_below(here.value, self.below - here.size) {
                groups[self.group].bin += 1;
                passed.try_push(self.group)?;
                self.group = here.lower;
                self.below -= here.size;
            } else if here.higher != TOP && is_below(groups[here.higher].value, self.below) {
                groups[here.higher].bin -= 1;
                passed.try_push(here.higher)?;
                self.group = here.higher;
                self.below += groups[here.higher].size;
            } else {
                self.value = here.value;
                return Ok(());
            }
        }
    }
}

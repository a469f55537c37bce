//! The counts of a Markov transition field, kept current as points arrive, leave and change bin.
//!
//! Each point carries a tag. The first tags are the bins themselves. The others belong to large
//! groups of equal values, and have counts of their own, so that such a group changes bin by
//! moving counts and not points.

use super::wrap;
use crate::Result;
use crate::series::counts::Counts;
use crate::series::segments::Segments;
use crate::workers::memory;

pub(super) struct MovingCounts {
    by_bin: Counts,
    /// The same counts by tag. Only those that involve a group's own tag are kept right.
    by_tag: Counts,
    bins: usize,
    bin_of_tag: Vec<u16>,
    most_tags: usize,
    unused_tags: Vec<u16>,
    /// The tag in each slot of the ring.
    tags: Vec<u16>,
    oldest_slot: usize,
    /// For each position in the window, its segment.
    segment_at: Vec<u32>,
    segment_starts: Vec<u32>,
}

/// One and minus one, in the wrapping arithmetic of `change`.
const ADD: u32 = 1;
const REMOVE: u32 = ADD.wrapping_neg();

fn change(count: &mut u32, by: u32) {
    *count = count.wrapping_add(by);
}

/// Moves a point to the segment counted at `index` from the segment after it.
#[inline(always)]
fn move_point_back(points: &mut [u32], index: usize) {
    change(&mut points[index + 1], REMOVE);
    change(&mut points[index], ADD);
}

impl MovingCounts {
    /// A full window whose points are tagged with their bins. The segments must not overlap.
    pub fn new(
        tags: Vec<u16>,
        segments: &Segments,
        bins: usize,
        most_own_tags: usize,
    ) -> Result<Self> {
        let ranges = segments.ranges();
        let mut segment_at = memory::zeros(tags.len())?;
        for (range, segment) in ranges.iter().zip(0..) {
            segment_at[range.clone()].fill(segment);
        }
        let mut by_bin = Counts::default();
        by_bin.reset(bins, segments)?;
        by_bin.add_steps(&tags, bins);
        by_bin.add_points(&tags, 0, segments);
        let most_tags = bins + most_own_tags;
        let by_tag = Counts {
            steps: memory::zeros(most_tags * most_tags)?,
            points: memory::zeros(most_tags * ranges.len())?,
        };
        Ok(MovingCounts {
            by_bin,
            by_tag,
            bins,
            bin_of_tag: (0..bins as u16).collect(),
            most_tags,
            unused_tags: Vec::new(),
            tags,
            oldest_slot: 0,
            segment_at,
            segment_starts: memory::collect(ranges.iter().map(|range| range.start as u32))?,
        })
    }

    pub fn by_bin(&self) -> &Counts {
        &self.by_bin
    }

    /// The slot that the next point will take.
    pub fn oldest_slot(&self) -> usize {
        self.oldest_slot
    }

    pub fn window(&self) -> usize {
        self.tags.len()
    }

    fn side(&self) -> usize {
        self.segment_starts.len()
    }

    pub fn bin_of(&self, tag: u16) -> u16 {
        self.bin_of_tag[usize::from(tag)]
    }

    /// Whether a tag belongs to one group, and is not just a bin.
    pub fn is_own_tag(&self, tag: u16) -> bool {
        usize::from(tag) >= self.bins
    }

    fn tag_at(&self, position: usize) -> u16 {
        self.tags[wrap(self.oldest_slot + position, self.window())]
    }

    #[inline]
    fn count_step(&mut self, from: u16, to: u16, by: u32) {
        let by_bin = usize::from(self.bin_of(from)) * self.bins + usize::from(self.bin_of(to));
        let by_tag = usize::from(from) * self.most_tags + usize::from(to);
        change(&mut self.by_bin.steps[by_bin], by);
        change(&mut self.by_tag.steps[by_tag], by);
    }

    #[inline]
    fn count_point(&mut self, tag: u16, segment: usize, by: u32) {
        let by_bin = usize::from(self.bin_of(tag)) * self.side() + segment;
        let by_tag = usize::from(tag) * self.side() + segment;
        change(&mut self.by_bin.points[by_bin], by);
        change(&mut self.by_tag.points[by_tag], by);
    }

    /// Drops the oldest point and adds one with this tag. The window has at least two.
    pub fn slide(&mut self, tag: u16) {
        self.count_step(self.tag_at(0), self.tag_at(1), REMOVE);
        self.count_step(self.tag_at(self.window() - 1), tag, ADD);
        self.count_point(self.tag_at(0), 0, REMOVE);
        self.count_point(tag, self.side() - 1, ADD);
        self.cross_segment_borders();
        self.tags[self.oldest_slot] = tag;
        self.oldest_slot = wrap(self.oldest_slot + 1, self.window());
    }

    /// As the window slides, one point moves back over each border between segments.
    #[inline]
    fn cross_segment_borders(&mut self) {
        let side = self.side();
        let has_own_tags = self.bin_of_tag.len() > self.bins + self.unused_tags.len();
        // As slices, these stay in registers while the counts are written.
        let tags = self.tags.as_slice();
        let bin_of_tag = self.bin_of_tag.as_slice();
        let by_bin = self.by_bin.points.as_mut_slice();
        let by_tag = self.by_tag.points.as_mut_slice();
        for (segment, &next_start) in self.segment_starts[1..].iter().enumerate() {
            let tag = usize::from(tags[wrap(self.oldest_slot + next_start as usize, tags.len())]);
            let mut bin = tag;
            if has_own_tags {
                move_point_back(by_tag, tag * side + segment);
                bin = bin_of_tag[tag].into();
            }
            move_point_back(by_bin, bin * side + segment);
        }
    }

    /// Gives one point another tag.
    pub fn retag(&mut self, slot: usize, tag: u16) {
        let window = self.window();
        let position = wrap(slot + window - self.oldest_slot, window);
        let old_tag = std::mem::replace(&mut self.tags[slot], tag);
        for (tag, by) in [(old_tag, REMOVE), (tag, ADD)] {
            self.count_point(tag, self.segment_at[position] as usize, by);
            if position > 0 {
                self.count_step(self.tag_at(position - 1), tag, by);
            }
            if position + 1 < window {
                self.count_step(tag, self.tag_at(position + 1), by);
            }
        }
    }

    /// A tag for one group, which starts in `bin`.
    pub fn take_tag(&mut self, bin: u16) -> u16 {
        if let Some(tag) = self.unused_tags.pop() {
            self.bin_of_tag[usize::from(tag)] = bin;
            return tag;
        }
        self.bin_of_tag.push(bin);
        self.bin_of_tag.len() as u16 - 1
    }

    /// Takes back a tag that no point carries any more.
    pub fn return_tag(&mut self, tag: u16) {
        self.unused_tags.push(tag);
    }

    /// Moves all the points of a group's own tag to another bin.
    pub fn move_tag(&mut self, tag: u16, bin: u16) {
        let tag = usize::from(tag);
        self.count_whole_tag(tag, REMOVE);
        self.bin_of_tag[tag] = bin;
        self.count_whole_tag(tag, ADD);
    }

    /// Adds a tag's points and steps to those of its bin, or removes them.
    fn count_whole_tag(&mut self, tag: usize, by: u32) {
        let side = self.side();
        let bin = usize::from(self.bin_of_tag[tag]);
        let own_points = &self.by_tag.points[tag * side..][..side];
        for (count, own) in self.by_bin.points[bin * side..].iter_mut().zip(own_points) {
            change(count, own.wrapping_mul(by));
        }
        let steps = &mut self.by_bin.steps;
        for (other_tag, &other_bin) in self.bin_of_tag.iter().enumerate() {
            let leaving = self.by_tag.steps[tag * self.most_tags + other_tag];
            let entering = self.by_tag.steps[other_tag * self.most_tags + tag];
            if leaving == 0 && entering == 0 {
                continue;
            }
            let other_bin = usize::from(other_bin);
            change(&mut steps[bin * self.bins + other_bin], leaving.wrapping_mul(by));
            // A step from the tag to itself both leaves and enters, and counts once.
            if other_tag != tag {
                change(&mut steps[other_bin * self.bins + bin], entering.wrapping_mul(by));
            }
        }
    }
}

//! The distinct values of a window in rising order, each with the slots of the ring that hold it.
//!
//! The window is a ring buffer of slots. A group is all the points that have one value.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use crate::Result;
use crate::series::{Extent, ordered_bits};
use crate::workers::memory;

pub(super) type GroupId = u32;

/// Empty groups at minus and plus infinity, so that every real group has neighbours.
pub(super) const BOTTOM: GroupId = 0;
pub(super) const TOP: GroupId = 1;

/// The points of the window that have one value.
#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    pub value: f64,
    pub size: u32,
    /// The groups of the next lower and the next higher value.
    pub lower: GroupId,
    pub higher: GroupId,
    pub bin: u16,
    /// The key of the members' counts: their bin or, for a large group, a number past the bins.
    pub tag: u16,
    oldest_slot: u32,
    newest_slot: u32,
}

#[derive(Clone, Copy)]
struct Slot {
    group: GroupId,
    /// The slot of the group's next newer member.
    next: u32,
}

pub(super) struct Groups {
    groups: Vec<Group>,
    unused: Vec<GroupId>,
    by_value: BTreeMap<i64, GroupId>,
    slots: Vec<Slot>,
}

/// An integer that sorts as the value does. Adding zero merges −0 with 0.
fn key(value: f64) -> i64 {
    ordered_bits((value + 0.0).to_bits() as i64)
}

impl Groups {
    /// Slot i holds `values[i]`.
    pub fn new(values: &[f64]) -> Result<Self> {
        // There is room for every value to differ, so these vectors never grow.
        let mut groups = Groups {
            groups: memory::with_capacity(values.len() + 2)?,
            unused: memory::with_capacity(values.len())?,
            by_value: BTreeMap::new(),
            slots: memory::filled(Slot { group: BOTTOM, next: 0 }, values.len())?,
        };
        for value in [f64::NEG_INFINITY, f64::INFINITY] {
            groups.groups.push(Group { value, lower: BOTTOM, higher: TOP, ..Group::default() });
        }

        let keyed_slots = values.iter().enumerate().map(|(slot, &value)| (key(value), slot));
        let mut sorted = memory::collect(keyed_slots)?;
        sorted.sort_unstable();
        for equal in sorted.chunk_by(|(a, _), (b, _)| a == b) {
            let (_, first_slot) = equal[0];
            let id = groups.create(values[first_slot], groups[TOP].lower);
            for &(_, slot) in equal {
                groups.join(id, slot);
            }
        }
        groups.by_value = groups.index_by_value();
        Ok(groups)
    }

    fn index_by_value(&self) -> BTreeMap<i64, GroupId> {
        // Collecting is quicker than inserting, but it copies the entries and cannot report that
        // memory has run out. So it takes only the first few.
        const MOST_COLLECTED: usize = 1 << 12;
        let ids = TOP + 1..self.groups.len() as GroupId;
        let mut entries = ids.map(|id| (key(self[id].value), id));
        let mut tree: BTreeMap<_, _> = entries.by_ref().take(MOST_COLLECTED).collect();
        tree.extend(entries);
        tree
    }

    /// Makes an empty group just above `lower`.
    fn create(&mut self, value: f64, lower: GroupId) -> GroupId {
        let higher = self[lower].higher;
        let id = self.unused.pop().unwrap_or_else(|| {
            self.groups.push(Group::default());
            self.groups.len() as GroupId - 1
        });
        self[id] = Group { value, lower, higher, ..Group::default() };
        self[lower].higher = id;
        self[higher].lower = id;
        id
    }

    fn join(&mut self, id: GroupId, slot: usize) {
        let group = &mut self.groups[id as usize];
        if group.size == 0 {
            group.oldest_slot = slot as u32;
        } else {
            self.slots[group.newest_slot as usize].next = slot as u32;
        }
        group.newest_slot = slot as u32;
        group.size += 1;
        self.slots[slot].group = id;
    }

    /// Puts a value in a free slot, and returns its group.
    pub fn insert(&mut self, slot: usize, value: f64) -> GroupId {
        let at_or_below = self.by_value.range(..=key(value)).next_back();
        let mut id = at_or_below.map_or(BOTTOM, |(_, &id)| id);
        if self[id].value != value {
            id = self.create(value, id);
            self.by_value.insert(key(value), id);
        }
        self.join(id, slot);
        id
    }

    /// Frees the window's oldest slot, and returns its group. A group that this empties is
    /// unlinked, and can be read until the next insertion.
    pub fn remove(&mut self, slot: usize) -> GroupId {
        let Slot { group: id, next } = self.slots[slot];
        self[id].oldest_slot = next;
        self[id].size -= 1;
        let Group { size, lower, higher, value, .. } = self[id];
        if size == 0 {
            self[lower].higher = higher;
            self[higher].lower = lower;
            self.by_value.remove(&key(value));
            self.unused.push(id);
        }
        id
    }

    pub fn lowest(&self) -> GroupId {
        self[BOTTOM].higher
    }

    pub fn highest(&self) -> GroupId {
        self[TOP].lower
    }

    pub fn extent(&self) -> Extent {
        Extent { min: self[self.lowest()].value, max: self[self.highest()].value }
    }

    /// The slots of a group's members.
    pub fn members(&self, id: GroupId) -> impl Iterator<Item = usize> {
        let Group { oldest_slot, size, .. } = self[id];
        let next = |&slot: &usize| Some(self.slots[slot].next as usize);
        std::iter::successors(Some(oldest_slot as usize), next).take(size as usize)
    }
}

impl Index<GroupId> for Groups {
    type Output = Group;

    fn index(&self, id: GroupId) -> &Group {
        &self.groups[id as usize]
    }
}

impl IndexMut<GroupId> for Groups {
    fn index_mut(&mut self, id: GroupId) -> &mut Group {
        &mut self.groups[id as usize]
    }
}

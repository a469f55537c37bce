//! The distinct values of a window in rising order, each with the slots that hold it.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use crate::series::{Extent, ordered_bits};

pub(super) type GroupId = u32;

/// Empty groups at minus and plus infinity, so that every real group has neighbours.
pub(super) const BOTTOM: GroupId = 0;
pub(super) const TOP: GroupId = 1;

#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    pub value: f64,
    pub size: u32,
    pub lower: GroupId,
    pub higher: GroupId,
    pub bin: u16,
    /// What the tally calls the members: their bin, or a label of the group's own.
    pub label: u16,
    oldest: u32,
    newest: u32,
}

pub(super) struct Groups {
    groups: Vec<Group>,
    unused: Vec<GroupId>,
    by_value: BTreeMap<i64, GroupId>,
    /// For each slot, its group and the slot of that group's next member.
    slots: Vec<(GroupId, u32)>,
}

/// Adding zero merges −0 with 0.
fn key(value: f64) -> i64 {
    ordered_bits((value + 0.0).to_bits() as i64)
}

impl Groups {
    /// Slot i holds `values[i]`.
    pub fn new(values: &[f64]) -> Self {
        let end = |value| Group { value, lower: BOTTOM, higher: TOP, ..Group::default() };
        let mut groups = Groups {
            groups: vec![end(f64::NEG_INFINITY), end(f64::INFINITY)],
            unused: Vec::new(),
            by_value: BTreeMap::new(),
            slots: vec![(BOTTOM, 0); values.len()],
        };
        let mut sorted: Vec<(i64, u32)> = values.iter().map(|&x| key(x)).zip(0..).collect();
        sorted.sort_unstable();
        let mut by_value = vec![(key(f64::NEG_INFINITY), BOTTOM)];
        for equal in sorted.chunk_by(|a, b| a.0 == b.0) {
            let id = groups.create(values[equal[0].1 as usize], groups[TOP].lower);
            equal.iter().for_each(|&(_, slot)| groups.join(id, slot as usize));
            by_value.push((equal[0].0, id));
        }
        groups.by_value = by_value.into_iter().collect();
        groups
    }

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
        match group.size {
            0 => group.oldest = slot as u32,
            _ => self.slots[group.newest as usize].1 = slot as u32,
        }
        (group.newest, group.size) = (slot as u32, group.size + 1);
        self.slots[slot].0 = id;
    }

    /// Puts a value in a free slot, and returns its group.
    pub fn insert(&mut self, slot: usize, value: f64) -> GroupId {
        let nearest = self.by_value.range(..=key(value)).next_back();
        let mut id = nearest.map_or(BOTTOM, |(_, &id)| id);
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
        let (id, next) = self.slots[slot];
        self[id].oldest = next;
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

    pub fn extent(&self) -> Extent {
        Extent { min: self[self[BOTTOM].higher].value, max: self[self[TOP].lower].value }
    }

    pub fn members(&self, id: GroupId) -> impl Iterator<Item = usize> {
        let next = |&slot: &usize| Some(self.slots[slot].1 as usize);
        std::iter::successors(Some(self[id].oldest as usize), next).take(self[id].size as usize)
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

//! A detector as flat arrays, which is how it is saved.

use bytemuck::{cast_slice, try_cast_slice};

use super::calibration::Calibration;
use super::coverage::CAPACITY;
use super::detector::Detector;
use super::memory::{Memory, Patch};
use super::relations::PARTNERS;
use super::scale::{MEASURES, Scale, ViewMemory, WIDTHS};
use super::signal::{LAGS, Partner, Relation, Standard};
use super::views::{Softening, VIEWS};
use crate::error::ensure;
use crate::workers::memory::{TryGrow, copied};
use crate::{Error, Result};

/// In the place of a partner that a relation does not have.
const NO_CHANNEL: i64 = -1;

/// Everything that a [`Detector`] has learnt. Each array is in C order, with the shape given.
#[derive(Default)]
pub struct Tables {
    /// (signals, 2): the centre and the unit of each channel, and then of each residual.
    pub standards: Vec<f64>,
    /// (relations, 5): the predicted channel, and its partners or -1.
    pub members: Vec<i64>,
    /// (relations, 4, 7): each partner's weight at each lag.
    pub weights: Vec<f64>,
    /// (signals, 6, 4): for each scale, the softening of the swing, the steps and the bends, and
    /// then the highest usual edge.
    pub softenings: Vec<f32>,
    /// (signals, 6, 5, 2): for each scale and measure, the typical value and the sensitivity.
    pub calibrations: Vec<f32>,
    /// (signals, 6, 4): the number of patches for each scale and view.
    pub sizes: Vec<i64>,
    /// (patches, 16): the memories, one after another.
    pub patches: Vec<f32>,
    /// (patches,): what a distance from each is multiplied by.
    pub gains: Vec<f32>,
    /// (patches,): each one's first sample.
    pub starts: Vec<i64>,
}

impl Tables {
    /// The tables of a detector.
    pub fn of(detector: &Detector) -> Result<Tables> {
        let mut tables = Tables::default();
        let residuals = detector.relations.iter().map(|relation| &relation.standard);
        for standard in detector.standards.iter().chain(residuals) {
            tables.standards.try_extend([standard.centre, standard.unit])?;
        }
        for relation in &detector.relations {
            tables.add_relation(relation)?;
        }
        for scale in detector.signals.iter().flatten() {
            tables.add_scale(scale)?;
        }
        Ok(tables)
    }

    fn add_relation(&mut self, relation: &Relation) -> Result<()> {
        self.members.try_push(relation.target as i64)?;
        for place in 0..PARTNERS {
            let partner = relation.partners.get(place);
            self.members.try_push(partner.map_or(NO_CHANNEL, |partner| partner.channel as i64))?;
            self.weights.try_extend(partner.map(|partner| partner.weights).unwrap_or_default())?;
        }
        Ok(())
    }

    fn add_scale(&mut self, scale: &Scale) -> Result<()> {
        self.softenings.try_extend(cast_slice(&[scale.softening]).iter().copied())?;
        self.calibrations.try_extend(cast_slice(&scale.calibrations).iter().copied())?;
        for view in &scale.views {
            self.sizes.try_push(view.starts.len() as i64)?;
            self.patches.try_extend(view.memory.patches().as_flattened().iter().copied())?;
            self.gains.try_extend(view.gains.iter().copied())?;
            self.starts.try_extend(view.starts.iter().map(|&start| start as i64))?;
        }
        Ok(())
    }

    /// The detector, or an error if the tables do not fit together.
    pub fn detector(&self) -> Result<Detector> {
        let standards: &[[f64; 2]] = rows(&self.standards)?;
        ensure!(standards.iter().all(|&[_, unit]| unit > 0.0), "a signal's unit is not positive");
        let standards: Vec<_> =
            standards.iter().map(|&[centre, unit]| Standard { centre, unit }).collect();
        let relations = self.members.len() / (1 + PARTNERS);
        ensure!(relations < standards.len(), "there are no channels");
        let (channels, residuals) = standards.split_at(standards.len() - relations);
        Ok(Detector {
            standards: channels.to_vec(),
            relations: self.relations(channels.len(), residuals)?,
            signals: self.signals(standards.len())?,
        })
    }

    fn relations(&self, channels: usize, standards: &[Standard]) -> Result<Vec<Relation>> {
        let members: &[[i64; 1 + PARTNERS]] = rows(&self.members)?;
        let weights: &[[[f64; LAGS.len()]; PARTNERS]] = rows(&self.weights)?;
        ensure!(weights.len() == members.len(), "the weights do not match the relations");
        let exists = |channel: i64| (0..channels as i64).contains(&channel);
        let mut relations = Vec::new();
        for ((members, weights), &standard) in members.iter().zip(weights).zip(standards) {
            ensure!(exists(members[0]), "a relation predicts a channel that does not exist");
            let mut partners = Vec::new();
            for (&channel, &weights) in members[1..].iter().zip(weights) {
                if channel != NO_CHANNEL {
                    ensure!(exists(channel), "a relation reads a channel that does not exist");
                    partners.push(Partner { channel: channel as usize, weights });
                }
            }
            relations.push(Relation { target: members[0] as usize, partners, standard });
        }
        Ok(relations)
    }

    fn signals(&self, count: usize) -> Result<Vec<Vec<Scale>>> {
        let softenings: &[Softening] = rows(&self.softenings)?;
        let calibrations: &[[Calibration; MEASURES]] = rows(&self.calibrations)?;
        let sizes: &[[i64; VIEWS.len()]] = rows(&self.sizes)?;
        let lengths = [softenings.len(), calibrations.len(), sizes.len()];
        ensure!(lengths == [count * WIDTHS.len(); 3], "the scales do not match the signals");
        let mut signals: Vec<Vec<Scale>> = (0..count).map(|_| Vec::new()).collect();
        let mut first_patch = 0;
        for row in 0..sizes.len() {
            let mut scale = Scale {
                width: WIDTHS[row % WIDTHS.len()],
                softening: softenings[row],
                calibrations: calibrations[row],
                ..Scale::default()
            };
            for (view, size) in scale.views.iter_mut().zip(sizes[row]) {
                ensure!((0..=CAPACITY as i64).contains(&size), "a memory has {size} patches");
                *view = self.view_memory(first_patch, size as usize)?;
                first_patch += size as usize;
            }
            signals[row / WIDTHS.len()].push(scale);
        }
        ensure!(first_patch == self.starts.len(), "the patches do not match their sizes");
        Ok(signals)
    }

    fn view_memory(&self, first: usize, size: usize) -> Result<ViewMemory> {
        let patches: &[Patch] = rows(&self.patches)?;
        let end = first + size;
        let available = patches.len().min(self.gains.len()).min(self.starts.len());
        ensure!(end <= available, "the patches do not match their sizes");
        let starts = &self.starts[first..end];
        let is_ordered = starts.is_sorted() && starts.iter().all(|&start| start >= 0);
        ensure!(is_ordered, "the patches are not in order of time");
        Ok(ViewMemory {
            memory: Memory::new(copied(&patches[first..end])?)?,
            gains: copied(&self.gains[first..end])?,
            starts: starts.iter().map(|&start| start as usize).collect(),
        })
    }
}

fn rows<Value: bytemuck::Pod, Row: bytemuck::Pod>(values: &[Value]) -> Result<&[Row]> {
    try_cast_slice(values).map_err(|_| Error::Invalid("a table has the wrong shape".into()))
}

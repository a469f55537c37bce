//! A detector as flat arrays, which is how it is saved.

use bytemuck::{Pod, cast_slice, try_cast_slice};

use super::calibration::Calibration;
use super::cycles::{self, Cycle, Echoes};
use super::detector::{CAPACITIES, Detector};
use super::nearest::{Memory, Patch};
use super::recurrence::{Scale, ScaleNorms, VIEWS, ViewMemory, WIDTHS};
use super::relations::{LAGS, PARTNERS, Partner, Relation};
use super::statistics::Standard;
use super::surprise::{Norms, Surprise};
use crate::error::ensure;
use crate::workers::memory::{TryGrow, copied};
use crate::{Error, Result};

/// In the place of a partner that a relation does not have.
const NO_CHANNEL: i64 = -1;

/// Everything that a [`Detector`] has learnt. Each array holds its rows end to end.
#[derive(Default)]
pub struct Tables {
    /// The centre and the unit of each channel, and then of each residual.
    pub standards: Vec<f64>,
    /// For each relation, the predicted channel, and its four partners or -1.
    pub members: Vec<i64>,
    /// For each relation, each partner's weight at each lag.
    pub weights: Vec<f64>,
    /// Each signal's forecast, calibrations and familiar jumps.
    pub surprises: Vec<f64>,
    /// For each signal, the period of its errors and that of its levels.
    pub periods: Vec<i64>,
    /// Three values for each phase of those periods. NaN is not known.
    pub echoes: Vec<f32>,
    /// The softenings and calibrations of each channel and scale.
    pub scales: Vec<f64>,
    /// The number of patches for each channel, scale and view.
    pub sizes: Vec<i64>,
    /// The memories, one after another.
    pub patches: Vec<f32>,
    /// What a distance from each patch is multiplied by.
    pub gains: Vec<f32>,
    /// The calibration of the pooled errors.
    pub pool: Vec<f64>,
}

impl Tables {
    /// The tables of a detector.
    pub fn of(detector: &Detector) -> Result<Tables> {
        let mut tables = Tables::default();
        append(&mut tables.standards, &detector.standards)?;
        append(&mut tables.pool, &[detector.pool])?;
        for relation in &detector.relations {
            tables.add_relation(relation)?;
        }
        for surprise in &detector.surprises {
            append(&mut tables.surprises, &[surprise.norms])?;
            for cycle in &surprise.cycles {
                tables.periods.try_push(cycle.period() as i64)?;
                append(&mut tables.echoes, &cycle.0)?;
            }
        }
        for scale in detector.scales.iter().flatten() {
            append(&mut tables.scales, &[scale.norms])?;
            for view in &scale.views {
                tables.sizes.try_push(view.gains.len() as i64)?;
                append(&mut tables.patches, view.memory.patches())?;
                append(&mut tables.gains, &view.gains)?;
            }
        }
        Ok(tables)
    }

    fn add_relation(&mut self, relation: &Relation) -> Result<()> {
        append(&mut self.standards, &[relation.standard])?;
        self.members.try_push(relation.target as i64)?;
        for place in 0..PARTNERS {
            let partner = relation.partners.get(place);
            self.members.try_push(partner.map_or(NO_CHANNEL, |partner| partner.channel as i64))?;
            self.weights.try_extend(partner.map(|partner| partner.weights).unwrap_or_default())?;
        }
        Ok(())
    }

    /// The detector, or an error if the tables do not fit together.
    pub fn detector(&self) -> Result<Detector> {
        let standards: &[Standard] = rows(&self.standards)?;
        ensure!(standards.iter().all(|it| it.unit > 0.0), "a signal's unit is not positive");
        let relations = self.members.len() / (1 + PARTNERS);
        ensure!(relations < standards.len(), "there are no channels");
        let (channels, residuals) = standards.split_at(standards.len() - relations);
        let pool: &[Calibration] = rows(&self.pool)?;
        ensure!(pool.len() == 1, "the pool has no calibration");
        Ok(Detector {
            standards: channels.to_vec(),
            relations: self.relations(channels.len(), residuals)?,
            surprises: self.surprises(standards.len())?,
            scales: self.scales(channels.len())?,
            pool: pool[0],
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

    fn surprises(&self, signals: usize) -> Result<Vec<Surprise>> {
        let norms: &[Norms] = rows(&self.surprises)?;
        let periods: &[[i64; 2]] = rows(&self.periods)?;
        let counts = [norms.len(), periods.len()];
        ensure!(counts == [signals; 2], "the forecasts do not match the signals");
        let mut echoes: &[Echoes] = rows(&self.echoes)?;
        let mut surprises = Vec::new();
        for (&norms, periods) in norms.iter().zip(periods) {
            ensure!(norms.autoregression.limit > 0.0, "a forecast's limit is not positive");
            let mut next = |period| split_off(&mut echoes, period, cycles::LONGEST).map(Cycle);
            surprises
                .try_push(Surprise { norms, cycles: [next(periods[0])?, next(periods[1])?] })?;
        }
        ensure!(echoes.is_empty(), "the tables do not match their sizes");
        Ok(surprises)
    }

    fn scales(&self, channels: usize) -> Result<Vec<[Scale; WIDTHS.len()]>> {
        let norms: &[ScaleNorms] = rows(&self.scales)?;
        let sizes: &[[i64; VIEWS]] = rows(&self.sizes)?;
        let counts = [norms.len(), sizes.len()];
        ensure!(counts == [channels * WIDTHS.len(); 2], "the scales do not match the channels");
        let mut patches: &[Patch] = rows(&self.patches)?;
        let mut gains = &self.gains[..];
        let mut scales: Vec<[Scale; WIDTHS.len()]> = Vec::new();
        scales.try_extend((0..channels).map(|_| Default::default()))?;
        for ((scale, &norms), sizes) in scales.iter_mut().flatten().zip(norms).zip(sizes) {
            scale.norms = norms;
            for (view, &size) in scale.views.iter_mut().zip(sizes) {
                *view = ViewMemory {
                    memory: Memory::new(split_off(&mut patches, size, CAPACITIES.1)?)?,
                    gains: split_off(&mut gains, size, CAPACITIES.1)?,
                };
            }
        }
        ensure!(patches.is_empty(), "the tables do not match their sizes");
        Ok(scales)
    }
}

fn append<Value: Pod, Row: Pod>(table: &mut Vec<Value>, rows: &[Row]) -> Result<()> {
    table.try_extend(cast_slice(rows).iter().copied())
}

fn rows<Value: Pod, Row: Pod>(values: &[Value]) -> Result<&[Row]> {
    try_cast_slice(values).map_err(|_| Error::Invalid("a table has the wrong shape".into()))
}

/// A copy of the first `count` rows, which are dropped from `rows`.
fn split_off<Row: Clone>(rows: &mut &[Row], count: i64, most: usize) -> Result<Vec<Row>> {
    let is_possible = (0..=most.min(rows.len()) as i64).contains(&count);
    ensure!(is_possible, "the tables do not match their sizes");
    let (first, rest) = rows.split_at(count as usize);
    *rows = rest;
    copied(first)
}

//! The share that each similar stretch has in a gap's filling.
//!
//! The shares are those of a local linear regression of the stretches' departures on their
//! surroundings. Leaving each stretch out in turn shows which ridge penalty to trust, and how far
//! to trust the result at all.

use nalgebra::{DMatrix, DVector};

/// The ridge penalties, as shares of the surroundings' variance. The last gives a weighted mean.
const PENALTIES: [f64; 7] = [1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e9];

/// The regressions are averaged, with weights that fall with this power of their squared errors.
const SELECTIVITY: i32 = 8;

/// How much the shares' squares add to a regression's error. At 1, smooth signals begin to lose.
const SHARE_COST: f64 = 0.1;

/// This many nearest stretches weigh alike, so that one lucky match does not decide everything.
const EQUALS: usize = 3;

/// The neighbours count as varying by at least this share of their squared distance from the gap.
/// In a quantised signal they may all be the same, and their rounding must not be extrapolated.
const LEAST_VARIANCE: f64 = 1e-4;

/// Keeps a division finite where everything recurs exactly.
const TINY: f64 = 1e-30;

/// A blend of the neighbours, and how it does on each of them when that one is left out.
pub(super) struct Blend {
    /// The factors for the neighbours' departures.
    pub shares: DVector<f64>,
    /// A row for each neighbour: its errors at the probes, times the root of its weight.
    errors: DMatrix<f64>,
}

impl Blend {
    /// Each neighbour has a weight, a row of `differences` between its surroundings and the gap's,
    /// and a row of `departures` at the probes.
    pub fn new(
        weights: &DVector<f64>,
        differences: DMatrix<f64>,
        departures: DMatrix<f64>,
    ) -> Blend {
        let regression = Regression::new(weights, differences);
        let targets = regression.targets(departures);
        let fits = PENALTIES.map(|penalty| regression.fit(&targets, penalty));
        let losses = fits.each_ref().map(Blend::loss);
        let least_loss = losses.into_iter().fold(f64::INFINITY, f64::min);
        let votes = losses.map(|loss| (least_loss / loss).powi(SELECTIVITY));
        let total: f64 = votes.iter().sum();
        let mut shares = DVector::zeros(weights.len());
        let mut errors = DMatrix::zeros(weights.len(), targets.weighted.ncols());
        for (fit, vote) in fits.into_iter().zip(votes) {
            shares += vote / total * fit.shares;
            errors += vote / total * fit.errors;
        }
        Blend { shares, errors }
    }

    /// The squared error to expect. Large shares mean that the gap is unlike its neighbours, so
    /// that their own errors understate it.
    fn loss(&self) -> f64 {
        (self.errors.norm_squared() + TINY) * (1.0 + SHARE_COST * self.shares.norm_squared())
    }

    /// How far to go from this blend's filling to that of `other`, from 0 to 1.
    pub fn trust_in(&self, other: &Blend) -> f64 {
        let change = &self.errors - &other.errors;
        let best = change.dot(&self.errors) / (change.norm_squared() + TINY);
        best.clamp(0.0, 1.0)
    }
}

/// The neighbours' departures, in the forms that the fits for all penalties share.
struct Targets {
    /// A row for each neighbour, times the root of its weight.
    weighted: DMatrix<f64>,
    /// The same, less the weighted mean.
    centred: DMatrix<f64>,
    /// Their products with the surroundings' coordinates.
    moments: DMatrix<f64>,
}

/// The neighbours' surroundings, centred and weighted, along their principal axes.
struct Regression {
    /// The roots of the neighbours' weights, which sum to 1.
    roots: DVector<f64>,
    coordinates: DMatrix<f64>,
    variances: DVector<f64>,
    /// The gap's own surroundings, along the same axes.
    query: DVector<f64>,
}

impl Regression {
    /// `offsets` has a row for each neighbour: its surroundings less the gap's.
    fn new(weights: &DVector<f64>, mut offsets: DMatrix<f64>) -> Regression {
        let centre = offsets.tr_mul(weights);
        let roots = weights.map(f64::sqrt);
        for (mut column, mean) in offsets.column_iter_mut().zip(&centre) {
            column.add_scalar_mut(-mean);
            column.component_mul_assign(&roots);
        }
        let covariance = offsets.transpose() * &offsets;
        let total = covariance.trace() + LEAST_VARIANCE * centre.norm_squared() + TINY;
        let axes = (covariance / total).symmetric_eigen();
        Regression {
            roots,
            coordinates: offsets * &axes.eigenvectors / total.sqrt(),
            variances: axes.eigenvalues,
            query: -axes.eigenvectors.tr_mul(&centre) / total.sqrt(),
        }
    }

    fn targets(&self, mut departures: DMatrix<f64>) -> Targets {
        for mut column in departures.column_iter_mut() {
            column.component_mul_assign(&self.roots);
        }
        Targets {
            centred: &departures - &self.roots * self.roots.tr_mul(&departures),
            moments: self.coordinates.transpose() * &departures,
            weighted: departures,
        }
    }

    fn fit(&self, targets: &Targets, penalty: f64) -> Blend {
        let mut shrunk = self.coordinates.clone();
        for (mut column, variance) in shrunk.column_iter_mut().zip(&self.variances) {
            column /= variance + penalty;
        }
        let leverages = shrunk.component_mul(&self.coordinates).column_sum();
        let mut residuals = &targets.centred - &shrunk * &targets.moments;
        for (neighbour, mut row) in residuals.row_iter_mut().enumerate() {
            row /= (1.0 - leverages[neighbour] - self.roots[neighbour].powi(2)).max(f64::EPSILON);
        }
        let predictions = &targets.weighted - residuals;
        let trust = trust(&predictions, &targets.weighted);
        let shares = (&self.roots + shrunk * &self.query).component_mul(&self.roots);
        Blend { shares: trust * shares, errors: &targets.weighted - trust * predictions }
    }
}

/// The factor from 0 to 1 that best turns `predictions` into `targets`, shrunk by its own standard
/// error. A few lucky rows, as a signal with rare jumps offers, then earn little.
fn trust(predictions: &DMatrix<f64>, targets: &DMatrix<f64>) -> f64 {
    let squares = predictions.norm_squared() + TINY;
    let best = (predictions.dot(targets) / squares).clamp(0.0, 1.0);
    let influences = (targets - best * predictions).component_mul(predictions).column_sum();
    let variance = (influences / squares).norm_squared();
    (best - variance / (best + TINY)).max(0.0)
}

/// Weights that sum to 1, in inverse proportion to the neighbours' squared distances.
pub(super) fn closeness(squares: &DVector<f64>) -> DVector<f64> {
    let mut ranked: Vec<f64> = squares.iter().copied().collect();
    let least = *ranked.select_nth_unstable_by(EQUALS - 1, f64::total_cmp).1 + TINY;
    let weights = squares.map(|square| least / square.max(least));
    &weights / weights.sum()
}

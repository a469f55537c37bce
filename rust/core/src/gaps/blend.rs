//! The share that each similar stretch has in a gap's filling.
//!
//! The shares are those of a local linear regression of the stretches' departures on their
//! surroundings. Leaving each stretch out in turn shows which ridge penalty to trust, and how far
//! to trust the result at all.

use nalgebra::{DMatrix, DVector};

use super::outline::DETAIL;

/// The most samples of each stretch on which the regressions are judged.
pub(super) const PROBES: usize = 32;

/// The ridge penalties, as shares of the surroundings' variance. The last gives a weighted mean.
const PENALTIES: [f64; 7] = [1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e9];

/// The regressions are averaged, with weights that fall with this power of their squared errors.
const SELECTIVITY: i32 = 8;

/// This many nearest stretches weigh alike, so that one lucky match does not decide everything.
const EQUALS: usize = 3;

/// The neighbours count as varying by at least this share of their squared distance from the gap.
/// In a quantised signal they may all be the same, and their rounding must not be extrapolated.
const LEAST_VARIANCE: f64 = 1e-4;

/// Keeps a division finite where everything recurs exactly.
const TINY: f64 = 1e-30;

/// The factors for the neighbours' departures. `departure(neighbour, probe)` gives samples of those.
pub(super) fn blend(
    gap: &[f64; DETAIL],
    neighbours: &[[f64; DETAIL]],
    probes: usize,
    departure: impl Fn(usize, usize) -> f64,
) -> Vec<f64> {
    let offsets = DMatrix::from_fn(neighbours.len(), DETAIL, |row, column| {
        neighbours[row][column] - gap[column]
    });
    let regression = Regression::new(offsets);
    let targets = DMatrix::from_fn(neighbours.len(), probes, |neighbour, probe| {
        regression.roots[neighbour] * departure(neighbour, probe)
    });
    let fits = PENALTIES.map(|penalty| regression.fit(&targets, penalty));
    let least_error = fits.iter().map(|fit| fit.error).fold(f64::INFINITY, f64::min);
    let mut shares = DVector::zeros(neighbours.len());
    let mut total = 0.0;
    for fit in fits {
        let weight = (least_error / fit.error).powi(SELECTIVITY);
        shares += weight * fit.shares;
        total += weight;
    }
    shares.iter().map(|share| share / total).collect()
}

struct Fit {
    shares: DVector<f64>,
    /// The weighted squared error when each neighbour is predicted from the others.
    error: f64,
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
    fn new(mut offsets: DMatrix<f64>) -> Regression {
        let weights = closeness(&offsets);
        let centre = offsets.tr_mul(&weights);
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

    /// `targets` has a row for each neighbour, times the root of its weight.
    fn fit(&self, targets: &DMatrix<f64>, penalty: f64) -> Fit {
        let mut shrunk = self.coordinates.clone();
        for (mut column, variance) in shrunk.column_iter_mut().zip(&self.variances) {
            column /= variance + penalty;
        }
        let leverages = shrunk.component_mul(&self.coordinates).column_sum();
        let mut residuals = targets - &self.roots * self.roots.tr_mul(targets);
        residuals -= &shrunk * (self.coordinates.transpose() * targets);
        for (neighbour, mut row) in residuals.row_iter_mut().enumerate() {
            row /= (1.0 - leverages[neighbour] - self.roots[neighbour].powi(2)).max(f64::EPSILON);
        }
        let predictions = targets - residuals;
        let trust = predictions.dot(targets) / (predictions.norm_squared() + TINY);
        let trust = trust.clamp(0.0, 1.0);
        let shares = (&self.roots + shrunk * &self.query).component_mul(&self.roots);
        Fit { shares: trust * shares, error: (targets - trust * predictions).norm_squared() + TINY }
    }
}

/// Weights that sum to 1, in inverse proportion to the rows' squared lengths.
fn closeness(offsets: &DMatrix<f64>) -> DVector<f64> {
    let mut squares: Vec<f64> = offsets.row_iter().map(|row| row.norm_squared()).collect();
    let distances = DVector::from_column_slice(&squares);
    let least = *squares.select_nth_unstable_by(EQUALS - 1, f64::total_cmp).1 + TINY;
    let weights = distances.map(|distance| least / distance.max(least));
    &weights / weights.sum()
}

//! Kingma and Ba's optimiser, Adam, with their default constants.

use ndarray::{Array, Dimension, Zip};

use crate::Result;
use crate::workers::memory;

/// The weight of the newest gradient in the running moments: 1 − β₁ and 1 − β₂.
const FIRST_MOMENT_RATE: f32 = 0.1;
const SECOND_MOMENT_RATE: f32 = 0.001;
const EPSILON: f32 = 1e-8;

/// The optimiser's state for one array of parameters.
pub(super) struct Adam<D: Dimension> {
    learning_rate: f32,
    first_moments: Array<f32, D>,
    second_moments: Array<f32, D>,
    steps: i32,
}

impl<D: Dimension> Adam<D> {
    pub fn new(parameters: &Array<f32, D>, learning_rate: f32) -> Result<Self> {
        Ok(Adam {
            learning_rate,
            first_moments: memory::zeros_array(parameters.raw_dim())?,
            second_moments: memory::zeros_array(parameters.raw_dim())?,
            steps: 0,
        })
    }

    pub fn step(&mut self, parameters: &mut Array<f32, D>, gradient: &Array<f32, D>) {
        self.steps += 1;
        // The moments start at zero, so early on they are too small by these factors.
        let first_bias = 1.0 - (1.0 - FIRST_MOMENT_RATE).powi(self.steps);
        let second_bias = 1.0 - (1.0 - SECOND_MOMENT_RATE).powi(self.steps);
        let rate = self.learning_rate * second_bias.sqrt() / first_bias;
        Zip::from(parameters)
            .and(gradient)
            .and(&mut self.first_moments)
            .and(&mut self.second_moments)
            .for_each(|parameter, &gradient, first, second| {
                *first += FIRST_MOMENT_RATE * (gradient - *first);
                *second += SECOND_MOMENT_RATE * (gradient * gradient - *second);
                *parameter -= rate * *first / (second.sqrt() + EPSILON);
            });
    }
}

//! Time series as images, and classifiers on those images, after Wang and Oates, "Spatially
//! Encoding Temporal Correlations to Classify Temporal Data Using Convolutional Neural Networks".
//!
//! Data flows one way: [`series`] to [`fields`] (or a [`stream`] of them), to the features of
//! [`tiled`] or [`features`], to a model in [`svm`] or [`linear`]. [`anomalies`] finds anomalies
//! and [`gaps`] fills gaps. The caller owns every output, and [`Workers`] says how a call may use
//! the machine.
//!
//! ```
//! use gramfield_core::fields::{Encoder, Options};
//! use gramfield_core::{Workers, series::Batch};
//!
//! let series = ndarray::Array3::from_shape_fn((10, 1, 96), |(i, _, t)| (i * t) as f64);
//! let encoder = Encoder::new(Options::new(48), 1)?;
//! let mut images = vec![0.0_f32; 10 * encoder.pixels()];
//! encoder.encode(&Batch::new(series.view())?, &mut images, &Workers::default())?;
//! assert!(images.iter().all(|pixel| (-1.0..=1.0).contains(pixel)));
//! # Ok::<(), gramfield_core::Error>(())
//! ```

#![warn(missing_docs)]

pub mod anomalies;
mod error;
pub mod features;
pub mod fields;
pub mod gaps;
pub mod linear;
pub mod pictures;
pub mod series;
mod simd;
pub mod stream;
pub mod svm;
#[cfg(test)]
mod testing;
pub mod tiled;
pub mod workers;

pub use error::{Error, Place, Result};
pub use simd::simd_level;
pub use workers::Workers;

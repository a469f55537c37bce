//! Anomalies and gaps, by recurrence: a stretch is normal if one like it has been seen before.
//!
//! A recording's channels, and the residuals of the relations between them, are its *signals*.
//! At each *scale*, a signal is cut into *blocks*, and sixteen blocks in a row make a *patch* of
//! each *view*. A patch's distance to the nearest in a [`Memory`] of normal patches is the least
//! value in its row of a cross-recurrence plot. Calibrated and smoothed, it is the score.

mod calibration;
mod candidates;
mod coverage;
mod detector;
mod evidence;
mod learning;
mod live;
pub(crate) mod memory;
mod relations;
mod scale;
pub(crate) mod signal;
pub(crate) mod statistics;
mod tables;
mod views;

pub use calibration::Purity;
pub use detector::{Alignment, Detector};
pub use evidence::{Event, Evidence, add_shoulders, find_events, write_scores};
pub use live::DetectorStream;
pub use memory::{Memory, Nearest, PATCH, Patch};
pub use tables::Tables;

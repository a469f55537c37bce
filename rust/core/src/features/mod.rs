//! Features for classification: random filters slid along the diagonal of a series' fields.
//!
//! A shift in time moves a field along its diagonal, so that is the direction to pool in. The
//! fields are taken at full resolution, but only the pixels under the filters are computed.

mod band;
mod bank;
mod pooling;
mod views;

pub use band::{Band, FIELDS, FILTERS, TAPS};
pub use bank::{FilterBank, Limits};
pub use pooling::STATISTICS;
pub use views::View;

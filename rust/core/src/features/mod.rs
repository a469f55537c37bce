//! Features for a linear model: random filters slid along the diagonal of a series' fields.
//!
//! A shift in time moves a field along its diagonal, so that is the direction to pool in. The
//! fields are taken at full resolution, but only the pixels under the filters are computed.
//!
//! | Module | Its step |
//! | --- | --- |
//! | `source` | The `samples` of one channel, rid of `spikes` and perhaps standardised |
//! | `view` | Its level or its change, at one scale |
//! | `patches` | The angles under a band's patch, at each time |
//! | `responses` | The filters' responses, which it hands to a visitor strip by strip |
//! | `pooling` | The visitor that reduces them to the features of `statistics` |
//! | `evidence` | The visitor that traces a linear score back to the times of a band |
//! | `explanation` | That evidence, shared among the samples |
//! | `learning` | The limits and the biases, from training series |

mod band;
mod bank;
mod evidence;
mod explanation;
mod learning;
mod patches;
mod pooling;
mod profile;
mod responses;
mod samples;
mod source;
mod spikes;
mod statistics;
mod times;
mod view;

pub use band::{Band, FIELDS, FILTERS, Field, Limits, TAPS};
pub use bank::FilterBank;
pub use explanation::LinearScores;
pub use learning::{Draws, learn};
pub use profile::{PROFILE, profile};
pub use source::Source;
pub use statistics::{STATISTICS, Statistic};
pub use view::View;

//! Features for a linear model: random filters slid along the diagonal of a series' fields.
//!
//! A shift in time moves a field along its diagonal, so that is the direction to pool in. The
//! fields are taken at full resolution, but only the pixels under the filters are computed.
//!
//! | Module | Its step |
//! | --- | --- |
//! | `source` | The `samples` of one channel, rid of `spikes` and perhaps standardised |
//! | `input` | The signals that bands read: those samples, or their `spectrogram` |
//! | `aspect` | A signal's level or its change, at one scale |
//! | `patches` | The angles under a band's patch, at each time |
//! | `responses` | The filters' responses, which it hands to a visitor strip by strip |
//! | `pooling` | The visitor that reduces them to the features of `statistics` |
//! | `evidence` | The visitor that traces a linear score back to the times of a band |
//! | `explanation` | That evidence, shared among the samples |
//! | `learning` | The limits and the biases, from training series |
//!
//! Apart from the bank, `linear_view` gives features that do not saturate, and `profile` summarises
//! the channels as they came.

mod aspect;
mod band;
mod bank;
mod evidence;
mod explanation;
mod input;
mod learning;
mod linear_view;
mod patches;
mod pooling;
mod profile;
mod responses;
mod samples;
mod source;
mod spectrogram;
mod spikes;
mod statistics;

pub use aspect::Aspect;
pub use band::{Band, FIELDS, FILTERS, Field, Limits, TAPS};
pub use bank::FilterBank;
pub use explanation::LinearScores;
pub use input::Input;
pub use learning::{Draws, learn};
pub use linear_view::LinearView;
pub use profile::{PROFILE, TRAITS, profile, traits};
pub use source::Source;
pub use spectrogram::Spectrogram;
pub use statistics::{STATISTICS, Statistic};

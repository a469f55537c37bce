//! Anomalies, from two kinds of evidence.
//!
//! A recording's channels, and the residuals of the [`relations`] between them, are its *signals*.
//! [`surprise`] measures how far a signal is from its [`forecast`], its usual level and its earlier
//! [`cycles`]. [`recurrence`] measures how far each stretch of a channel is from the [`nearest`]
//! normal one. One [`calibration`] turns every measure into a *ratio*, which is 0 if typical and 1
//! at its limit. [`alarms`] goes through the measures from fine to coarse, so that each incident is
//! reported once. A [`Monitor`] does all that as samples arrive, and for whole recordings too. Its
//! [`report`] holds a score for each sample, from which the [`events`] follow.

mod alarms;
mod calibration;
mod cycles;
mod detector;
mod events;
mod forecast;
mod monitor;
pub(crate) mod nearest;
mod recurrence;
mod relations;
mod report;
pub(crate) mod statistics;
mod surprise;
mod tables;

pub use detector::{Detector, History};
pub use events::{Event, find_events};
pub use monitor::Monitor;
pub use nearest::{Memory, Nearest, PATCH, Patch};
pub use report::{Band, Finding, Report, Timing};
pub use tables::Tables;

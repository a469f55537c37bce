//! Options that may differ between channels.

use crate::Result;
use crate::error::ensure;

/// An option with one value for all channels, or one for each.
#[derive(Debug, Clone, PartialEq)]
pub struct PerChannel<T>(pub Vec<T>);

impl<T> PerChannel<T> {
    /// The same value for every channel.
    pub fn all(value: T) -> Self {
        Self(vec![value])
    }

    pub(crate) fn get(&self, channel: usize) -> &T {
        match self.0.as_slice() {
            [shared] => shared,
            each => &each[channel],
        }
    }

    pub(crate) fn check(&self, name: &'static str, channels: usize) -> Result<()> {
        let given = self.0.len();
        ensure!(
            given == 1 || given == channels,
            option = name,
            "is given for {given} channels, but the input has {channels}"
        );
        Ok(())
    }
}

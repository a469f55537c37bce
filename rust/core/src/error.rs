//! The one error type of the crate.

/// What can go wrong. Messages are written for the person who passed the input.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// An option or a shape that cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A sample that cannot be used.
    #[error("{} at {place}: {advice}", spell(*value))]
    BadValue {
        /// The offending sample.
        value: f64,
        /// Where it stands.
        place: Place,
        /// Why it is refused, or what to do about it.
        advice: &'static str,
    },
    /// A file could not be written.
    #[error("{0}")]
    Write(String),
    /// The caller asked the work to stop.
    #[error("interrupted")]
    Interrupted,
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// The address of one sample, counting from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    /// Its series; a signal has none.
    pub series: Option<usize>,
    /// Its channel.
    pub channel: usize,
    /// Its position in time.
    pub position: usize,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(series) = self.series {
            write!(f, "series {series}, ")?;
        }
        write!(f, "channel {}, position {}", self.channel, self.position)
    }
}

fn spell(value: f64) -> String {
    match value {
        f64::INFINITY => "infinity".into(),
        f64::NEG_INFINITY => "-infinity".into(),
        _ if value.is_nan() => "NaN".into(),
        _ => format!("the value {value:?}"),
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

//! The one error type of the crate.

/// What can go wrong. Messages are written for the person who passed the input.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// A shape, or a combination of options, that cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// One option that cannot be used. It is kept apart, so that each interface can spell it.
    #[error("{option} {problem}")]
    BadOption {
        /// The name of the option.
        option: &'static str,
        /// The rest of the sentence, such as "must be at least 1, got 0".
        problem: String,
    },
    /// A sample that cannot be used.
    #[error("the value {value:?} at {place}: {advice}")]
    BadValue {
        /// The offending sample.
        value: f64,
        /// Where it stands.
        place: Place,
        /// Why it is refused, or what to do about it.
        advice: &'static str,
    },
    /// A NaN, where the caller has not asked for gaps to be filled.
    #[error("NaN at {0}")]
    Gap(Place),
    /// The system refused an allocation.
    #[error("there is not enough memory for a working array of {bytes} bytes")]
    OutOfMemory {
        /// The size that was asked for.
        bytes: usize,
    },
    /// The caller asked the work to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// The error for a NaN or an infinity in the input.
    pub(crate) fn non_finite(value: f64, place: Place) -> Error {
        if value.is_nan() {
            Error::Gap(place)
        } else {
            Error::BadValue { value, place, advice: "values must be finite" }
        }
    }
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

/// Returns an error with a formatted message unless the condition holds: [`Error::Invalid`], or
/// [`Error::BadOption`] if `option = "name"` comes before the message.
macro_rules! ensure {
    ($condition:expr, option = $option:expr, $($problem:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::BadOption { option: $option, problem: format!($($problem)+) });
        }
    };
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

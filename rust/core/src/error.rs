//! What can go wrong, and in which file.

use std::{fmt, io, sync::Arc};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The cause of a failure, grouped by what a caller can do about it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// The operating system refused.
    #[error("{}", without_code(.0))]
    Io(Arc<io::Error>),
    /// The bytes are not what they claim to be, or a value does not fit the format.
    #[error("{0}")]
    Format(String),
    /// Two things that must be the same size are not.
    #[error("{0}")]
    Shape(String),
    /// A mask holds something other than whole numbers.
    #[error("{0}")]
    NotBinary(String),
    /// The prediction has no value at pixels that are scored.
    #[error(
        "{count} scored pixel(s) are NaN, infinite or unknown, the first at x={x}, y={y}; \
         `holes='fill'` fills them as the KITTI devkit does"
    )]
    Holes { count: u64, x: usize, y: usize },
    /// Code of the caller's that the core called has failed. That says nothing about the file.
    #[error("{0}")]
    Callback(Arc<dyn std::error::Error + Send + Sync>),
    /// An optional library is not installed.
    #[error("{0}")]
    MissingLibrary(String),
    #[error("interrupted")]
    Cancelled,
}

/// A [`Fault`] and the file or archive member where it arose.
#[derive(Clone, Debug)]
pub struct Error {
    pub fault: Fault,
    pub place: Option<String>,
}

impl Error {
    pub fn format(message: impl fmt::Display) -> Self {
        Fault::Format(message.to_string()).into()
    }

    /// Names the place, unless a more exact one is known already.
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.place.get_or_insert_with(|| place.to_string());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(out, "{place}: {}", self.fault),
            None => self.fault.fmt(out),
        }
    }
}

impl std::error::Error for Error {}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self { fault, place: None }
    }
}

/// Decompressors report bad data as I/O errors too; those lack an error code of the operating system.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Error>() {
            Ok(ours) => ours,
            Err(error) if error.raw_os_error().is_some() => Fault::Io(error.into()).into(),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Error::format("the data is cut short"),
            Err(error) => Error::format(format!("the data is damaged: {}", error.to_string().escape_debug())),
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

fn without_code(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}

/// Returns a [`Fault::Format`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::format(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

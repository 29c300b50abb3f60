//! Why a file or an option is refused.

/// A result whose error is this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a file cannot be loaded. The caller names the file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Its bytes could not be had.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// It is damaged, or holds something that is not supported.
    #[error("{0}")]
    Content(String),
}

/// An option that makes no sense, whatever the files.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidOption(pub(crate) String);

/// An [`Error::Content`] with a formatted message.
macro_rules! content {
    ($($message:tt)*) => {
        $crate::Error::Content(format!($($message)*))
    };
}
pub(crate) use content;

impl Error {
    /// The same error, which says where in the file it arose.
    pub(crate) fn within(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Io(cause) => Self::Io(std::io::Error::new(cause.kind(), format!("{place}: {cause}"))),
            Self::Content(cause) => content!("{place}: {cause}"),
        }
    }
}

impl From<table::Error> for Error {
    fn from(error: table::Error) -> Self {
        content!("{error}")
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        content!("{error}")
    }
}

/// Runs `read`, and turns a panic, as a damaged file can cause in a decoder, into an error.
pub(crate) fn contained<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(read)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(content!("the decoder failed on it, so it is probably damaged ({})", message.unwrap_or("no details")))
    })
}

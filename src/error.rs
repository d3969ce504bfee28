//! The one error type.

use std::path::{Path, PathBuf};

use ndarray::{ArrayRef, ArrayView, Axis, Dimension};

/// What the library's functions return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Every message names the cause, and the file where there is one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system could not read or write a file.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file, as the caller named it.
        path: PathBuf,
        /// What the operating system said.
        cause: std::io::Error,
    },
    /// A file does not hold what it should.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file, as the caller named it.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// An argument is out of range, or does not suit the input.
    #[error("{0}")]
    Invalid(String),
    /// A result would exceed [`MAX_RESULT_BYTES`](crate::limits::MAX_RESULT_BYTES), or another limit on its size.
    #[error("the result would take {:.1} GiB, more than {limit}", *bytes as f64 / f64::from(1 << 30))]
    TooLarge {
        /// The size of the result.
        bytes: u128,
        /// The limit that it passed.
        limit: String,
    },
    /// The allocator could not provide a buffer, such as a decoded image or a result.
    #[error(
        "{}out of memory: cannot allocate {:.1} MiB",
        path.as_ref().map(|path| format!("{}: ", path.display())).unwrap_or_default(),
        *bytes as f64 / f64::from(1 << 20)
    )]
    OutOfMemory {
        /// The input that needed the buffer, if it is a file.
        path: Option<PathBuf>,
        /// The size of the buffer.
        bytes: usize,
    },
    /// The GPU backend was asked for, and no adapter fits.
    #[error("no GPU adapter: {0}")]
    NoAdapter(String),
    /// The GPU refused a job, ran out of memory or was lost.
    #[error("the GPU failed: {0}")]
    Gpu(String),
    /// A progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn io(path: &Path, cause: std::io::Error) -> Self {
        Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string() }
    }

    /// Names the file, if this is the fault of what it holds and not the device's.
    pub(crate) fn blame(self, path: &Path) -> Self {
        match self {
            Self::Invalid(_) | Self::TooLarge { .. } => Self::file(path, self),
            Self::OutOfMemory { path: None, bytes } => {
                Self::OutOfMemory { path: Some(path.to_owned()), bytes }
            }
            _ => self,
        }
    }
}

/// The place and the value of an array's first NaN or infinity.
pub(crate) fn first_not_finite<D: Dimension>(
    array: &ArrayRef<f32, D>,
) -> Option<(D::Pattern, f32)> {
    let mut array = array.view();
    (0..array.ndim()).for_each(|axis| drop_repeats(&mut array, Axis(axis)));
    // A fold takes the array in memory order and is vectorised; the search runs only when it must.
    let all_finite = array.fold(true, |all, value| all & value.is_finite());
    (!all_finite).then(|| {
        array.indexed_iter().map(|(at, &value)| (at, value)).find(|(_, value)| !value.is_finite())
    })?
}

/// Keeps only the first of what a broadcast view repeats along an axis, so that a check reads it once.
pub(crate) fn drop_repeats<D: Dimension>(array: &mut ArrayView<'_, f32, D>, axis: Axis) {
    if array.stride_of(axis) == 0 && array.len_of(axis) > 1 {
        array.collapse_axis(axis, 0);
    }
}

/// Returns [`Error::Invalid`] with the message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;

//! The rule by which `save` replaces a file.

use std::io::ErrorKind;
use std::path::Path;

use brownian::io::{self, Output};
use brownian::{Error, Result};

/// Checks that a stored file of `kind` may replace `path` without `overwrite=True`.
///
/// It may if the file is absent or empty, or has that kind and `find_loss` names nothing in it that
/// the new file lacks.
///
/// # Errors
///
/// Returns an I/O error of kind [`ErrorKind::AlreadyExists`] that names what would be lost.
pub fn check_replacement(
    path: &Path,
    kind: &str,
    find_loss: impl FnOnce() -> Result<Option<String>>,
) -> Result<()> {
    let has_content = path.metadata().is_ok_and(|metadata| metadata.len() > 0);
    if !has_content || Output::is_written_in_place(path) {
        return Ok(());
    }
    let reason = match io::stored_kind(path) {
        None => format!("the file exists and is not a {kind}"),
        Some(other_kind) if other_kind != kind => format!("the file holds a {other_kind}"),
        Some(_) => match find_loss() {
            Ok(None) => return Ok(()),
            Ok(Some(loss)) => format!("saving would lose {loss}"),
            Err(Error::File { cause, .. }) => format!("the file's {kind} cannot be read ({cause})"),
            Err(error) => return Err(error),
        },
    };
    let message = format!("{reason}; pass overwrite=True to replace the file");
    Err(Error::Io {
        path: path.into(),
        cause: std::io::Error::new(ErrorKind::AlreadyExists, message),
    })
}

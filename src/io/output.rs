//! Output files that appear whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::draft::Draft;
use crate::{Error, Result};

/// A file being written. It takes its name in [`Output::commit`]; dropped before that, it leaves no trace.
///
/// If the process is killed first, an existing file is untouched. Linux then leaves nothing behind, and
/// other systems a `brownian-*.part` in the same folder.
///
/// A link is written through. So is a pipe or a device, which cannot be replaced, and a file that
/// the shell has opened for the program, such as `/dev/stdout`. A new file's mode follows
/// the umask, and a replaced file keeps its own.
#[derive(Debug)]
pub struct Output {
    path: PathBuf,
    writer: BufWriter<File>,
    /// What is written in place has none.
    draft: Option<Draft>,
}

impl Output {
    /// Starts a file. This fails at once if the folder cannot be written to.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::open(path).map_err(|cause| Error::io(path, cause))
    }

    /// Opens or creates a log. Each [`Output::flush`] writes at its current end, so that processes can share it.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Io`] if `path` is not writable.
    pub fn open_append(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::options().append(true).create(true).open(path);
        let file = file.map_err(|error| Error::io(path, error))?;
        Ok(Self { path: path.to_owned(), writer: BufWriter::new(file), draft: None })
    }

    /// Returns whether [`Output::create`] writes through `path` instead of replacing a file: it is a
    /// pipe, a device, or a file that the shell has opened for the program.
    pub fn is_written_in_place(path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        fs::metadata(path).is_ok_and(|metadata| {
            // Opening a pipe and closing it would signal end-of-file to its reader.
            !metadata.is_file() || matches!(open_in_place(path, &metadata), Ok(Some(_)))
        })
    }

    fn open(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if let Some(metadata) = &existing
            && let Some(file) = open_in_place(path, metadata)?
        {
            return Ok(Self { path: path.to_owned(), writer: BufWriter::new(file), draft: None });
        }
        if existing.as_ref().is_some_and(|metadata| metadata.permissions().readonly()) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
        }
        // Otherwise this would show only at the end, after all the work.
        if path.to_string_lossy().ends_with(std::path::is_separator) || path.file_name().is_none() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "a file's name is needed, not a folder's",
            ));
        }
        let (file, draft) = Draft::create(link_target(path)?)?;
        if let Some(metadata) = existing {
            // A file system with no modes, such as FAT, refuses even to set the one that it shows.
            if file.metadata()?.permissions() != metadata.permissions() {
                file.set_permissions(metadata.permissions())?;
            }
        }
        Ok(Self { path: path.to_owned(), writer: BufWriter::new(file), draft: Some(draft) })
    }

    /// Appends bytes.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).map_err(|cause| Error::io(&self.path, cause))
    }

    /// Passes on what has been appended, for whoever reads the other end of a pipe.
    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().map_err(|cause| Error::io(&self.path, cause))
    }

    /// Puts the file in place as it stands, and keeps it open. It is for a log that has no end.
    pub fn publish(&mut self) -> Result<()> {
        self.flush()?;
        let Some(draft) = self.draft.take() else { return Ok(()) };
        draft.finish(self.writer.get_ref()).map_err(|cause| Error::io(&self.path, cause))
    }

    /// Puts the finished file in place.
    pub fn commit(mut self) -> Result<()> {
        self.publish()
    }
}

#[cfg(unix)]
impl std::os::fd::AsFd for Output {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.writer.get_ref().as_fd()
    }
}

/// Writes a whole file through an [`Output`].
pub fn write(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let mut output = Output::create(path)?;
    output.append(bytes)?;
    output.commit()
}

/// Opens what must not be replaced.
fn open_in_place(path: &Path, metadata: &Metadata) -> io::Result<Option<File>> {
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;
        use std::os::unix::fs::MetadataExt;

        // A copy of the descriptor shares its position, so the shell's other output is kept.
        for stream in [io::stdout().as_fd(), io::stderr().as_fd()] {
            let Ok(file) = stream.try_clone_to_owned().map(File::from) else { continue };
            if file
                .metadata()
                .is_ok_and(|it| (it.dev(), it.ino()) == (metadata.dev(), metadata.ino()))
            {
                return Ok(Some(file));
            }
        }
    }
    if !metadata.is_file() {
        return File::create(path).map(Some);
    }
    let is_descriptor =
        |link: &PathBuf| link.starts_with("/dev/fd") || link.starts_with("/proc/self/fd");
    links(path)?
        .iter()
        .any(is_descriptor)
        .then(|| File::options().append(true).open(path))
        .transpose()
}

/// Where a path's links end, whether or not a file is there yet.
pub(crate) fn link_target(path: &Path) -> io::Result<PathBuf> {
    Ok(links(path)?.pop().unwrap_or_default())
}

/// A path and each link's target in turn, whether or not a file is at the end yet.
fn links(path: &Path) -> io::Result<Vec<PathBuf>> {
    const MOST: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = Vec::from_iter(std::iter::successors(Some(path.to_owned()), follow).take(MOST + 1));
    if chain.len() > MOST {
        return Err(io::Error::other("too many levels of symbolic links"));
    }
    Ok(chain)
}

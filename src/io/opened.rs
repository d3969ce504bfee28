//! An input whose first bytes tell what it is. It may be a pipe, so it is opened and read only once.

use std::fs::File;
use std::io::{self, Chain, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Error, Result};

/// Enough to tell a format by.
const HEAD_BYTES: u64 = 32;
const FIRST_LOOK_BYTES: u64 = 4096;

/// It reads from its first byte on.
pub struct Opened {
    path: PathBuf,
    bytes: Chain<Cursor<Vec<u8>>, Box<dyn Read>>,
    /// The file and its length, unless it is a pipe or a device.
    regular: Option<(Arc<File>, u64)>,
}

impl Opened {
    /// A named pipe waits here for its writer.
    pub fn file(path: &Path) -> Result<Self> {
        let failed = |cause| Error::io(path, cause);
        let file = Arc::new(File::open(path).map_err(failed)?);
        let metadata = file.metadata().map_err(failed)?;
        if metadata.is_dir() {
            return Err(Error::file(path, "expected a file, but the path is a directory"));
        }
        let regular = metadata.is_file().then(|| (Arc::clone(&file), metadata.len()));
        Ok(Self { regular, ..Self::stream(path, file)? })
    }

    pub fn stream(name: &Path, mut stream: impl Read + 'static) -> Result<Self> {
        let mut head = Vec::new();
        let started = stream.by_ref().take(HEAD_BYTES).read_to_end(&mut head);
        started.map_err(|cause| Error::io(name, cause))?;
        let rest: Box<dyn Read> = Box::new(stream);
        Ok(Self { path: name.to_owned(), bytes: Cursor::new(head).chain(rest), regular: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn head(&self) -> &[u8] {
        self.bytes.get_ref().0.get_ref()
    }

    /// The length of a regular file.
    pub fn file_bytes(&self) -> Option<u64> {
        self.regular.as_ref().map(|&(_, bytes)| bytes)
    }

    /// A regular file, for a reader that seeks, in place of this one.
    pub fn regular(&self) -> Option<Arc<File>> {
        self.regular.as_ref().map(|(file, _)| Arc::clone(file))
    }

    /// Refuses a regular file that is past the limit for `what` it should hold, without reading it.
    pub fn check_limit(&self, limit: u64, what: &str) -> Result<()> {
        self.check_bytes(self.file_bytes().unwrap_or(0), limit, what)
    }

    pub fn read_all(self, limit: u64, what: &str) -> Result<Vec<u8>> {
        self.read_until(limit, what, |_| false)
    }

    /// The same, but a pipe, which may have no end, is read only until its bytes so far `suffice`.
    pub fn read_until(
        mut self,
        limit: u64,
        what: &str,
        suffice: impl Fn(&[u8]) -> bool,
    ) -> Result<Vec<u8>> {
        self.check_limit(limit, what)?;
        let mut bytes = Vec::new();
        let file_length = self.file_bytes().unwrap_or(0) as usize;
        bytes.try_reserve_exact(file_length).map_err(|_| self.to_allocation_error(file_length))?;
        // It doubles, so all the looks together cost no more than two at the whole.
        let mut goal = if self.regular.is_some() { limit + 1 } else { FIRST_LOOK_BYTES };
        loop {
            let more = goal.min(limit + 1) - bytes.len() as u64;
            let read = self.bytes.by_ref().take(more).read_to_end(&mut bytes);
            let read = read.map_err(|error| match error.kind() {
                io::ErrorKind::OutOfMemory => self.to_allocation_error(2 * bytes.len()),
                _ => Error::io(&self.path, error),
            })?;
            self.check_bytes(bytes.len() as u64, limit, what)?;
            if (read as u64) < more || suffice(&bytes) {
                return Ok(bytes);
            }
            goal *= 2;
        }
    }

    fn to_allocation_error(&self, bytes: usize) -> Error {
        Error::OutOfMemory { path: Some(self.path.clone()), bytes }
    }

    fn check_bytes(&self, bytes: u64, limit: u64, what: &str) -> Result<()> {
        if bytes <= limit {
            return Ok(());
        }
        let limit = match limit >> 30 {
            0 => format!("{} MiB", limit >> 20),
            gibibytes => format!("{gibibytes} GiB"),
        };
        Err(Error::file(&self.path, format!("the file is past the limit of {limit} for {what}")))
    }
}

impl Read for Opened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer)
    }
}

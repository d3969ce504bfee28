//! Whether different paths name the same file.

use std::cell::OnceCell;
use std::collections::HashMap;
#[cfg(unix)]
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use anyhow::{Result, ensure};
use brownian::io;

use crate::console::printable;
use crate::options::Usage;

/// A value that all the names of one regular file share.
#[cfg(unix)]
pub type FileId = (u64, u64);
#[cfg(not(unix))]
pub type FileId = std::path::PathBuf;

/// Returns `None` unless `path` is a regular file.
pub fn get_file_id(path: &Path) -> Option<FileId> {
    let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file);
    #[cfg(unix)]
    return metadata.map(|metadata| (metadata.dev(), metadata.ino()));
    #[cfg(not(unix))]
    metadata.and_then(|_| path.canonicalize().ok())
}

/// Looks up the `source` strings of an earlier output among the paths of this run.
pub struct SourceIndex<'a> {
    paths: Vec<&'a Path>,
    /// Keys have control characters escaped, as tables print them.
    indices_by_name: HashMap<String, usize>,
    indices_by_id: OnceCell<HashMap<FileId, usize>>,
}

impl<'a> SourceIndex<'a> {
    pub fn new(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        let paths = Vec::from_iter(paths);
        let names = paths.iter().map(|path| printable(&io::encode_path(path)));
        Self { indices_by_name: names.zip(0..).collect(), paths, indices_by_id: OnceCell::new() }
    }

    /// Returns the index of a path that is spelled like `source`, or else is the same file.
    pub fn find_source(&self, source: &str) -> Option<usize> {
        if let Some(&index) = self.indices_by_name.get(&printable(source)) {
            return Some(index);
        }
        let file_id = get_file_id(&io::decode_path(source))?;
        let indices_by_id = self.indices_by_id.get_or_init(|| {
            let paths = self.paths.iter().enumerate();
            paths.filter_map(|(index, path)| Some((get_file_id(path)?, index))).collect()
        });
        indices_by_id.get(&file_id).copied()
    }
}

/// Returns a [`Usage`] error if two outputs are the same file, whether or not it exists yet.
pub fn ensure_distinct_paths(first: &Path, second: &Path) -> Result<()> {
    ensure!(
        !is_one_place(first, second),
        Usage(format!(
            "{}: two outputs would go to this one file; give each its own",
            first.display()
        ))
    );
    Ok(())
}

/// Whether two names lead to one file or folder, which need not be there yet.
pub fn is_one_place(one: &Path, other: &Path) -> bool {
    let place = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        let within = |old: &Path| Some(old.canonicalize().ok()?.join(path.strip_prefix(old).ok()?));
        path.ancestors().find_map(within)
    };
    place(one).is_some_and(|one| Some(one) == place(other))
}

/// Whether it is the file or the pipe that the printed results go to, which would mix the two.
#[cfg(unix)]
pub fn is_stdout(path: &Path) -> bool {
    use std::fs::File;
    use std::os::fd::AsFd;

    let stdout = std::io::stdout().as_fd().try_clone_to_owned();
    let both = path.metadata().ok().zip(stdout.and_then(|it| File::from(it).metadata()).ok());
    both.is_some_and(|(own, stdout)| {
        (own.dev(), own.ino()) == (stdout.dev(), stdout.ino()) && !own.file_type().is_char_device()
    })
}

#[cfg(not(unix))]
pub fn is_stdout(_: &Path) -> bool {
    false
}

//! The overwrite rule, which every output of every command passes before the work starts.
//!
//! An input is never replaced. Without `--overwrite`, an output replaces only an empty file, or an
//! earlier output of the same [`OutputKind`] whose content this run regenerates.

mod kind;
pub mod live_log;
mod paths;
mod records;

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use brownian::io::Output;

pub use self::kind::{ArrayKind, OutputKind};
use self::paths::{FileId, SourceIndex, get_file_id};
pub use self::paths::{ensure_distinct_paths, is_one_place, is_stdout};
pub use self::records::{
    CLASS_TABLE_COLUMNS, DETECTION_TABLE_COLUMNS, MATCH_TABLE_HEADER, RecordFormat, RecordKind,
};
use crate::options::{FileArgs, Usage};

const ADVICE: &str = "choose another name, or pass --overwrite to replace it";

/// Applies the overwrite rule to the outputs of one run.
pub struct OverwriteGuard<'a> {
    inputs: Vec<&'a Path>,
    /// Computed only if an output exists already, as it takes a system call for each input.
    input_ids: OnceCell<HashSet<FileId>>,
    overwrite: bool,
}

impl<'a> OverwriteGuard<'a> {
    /// Creates the guard of a run that reads `inputs`, among which `-` is stdin.
    pub fn new(files: &FileArgs, inputs: impl IntoIterator<Item = &'a Path>) -> Self {
        Self {
            inputs: inputs.into_iter().collect(),
            input_ids: OnceCell::new(),
            overwrite: files.overwrite,
        }
    }

    /// Checks an output of a kind whose files do not record what they were computed from.
    pub fn check_file(&self, path: &Path, kind: OutputKind) -> Result<()> {
        self.check_replacement(path, kind, || Ok(None))?;
        ensure_writable(path)
    }

    /// Checks a text output with results for the files in `sources`.
    pub fn check_records<'s>(
        &self,
        path: &Path,
        kind: RecordKind,
        sources: impl IntoIterator<Item = &'s Path>,
    ) -> Result<()> {
        self.check_replacement(path, OutputKind::Records(kind), || {
            let is_present = |source: &&Path| *source == Path::new("-") || source.exists();
            let sources = SourceIndex::new(sources.into_iter().filter(is_present));
            records::find_lost_record(path, kind, &sources)
        })
    }

    /// Checks the `--out` of `detect` in `format`, with results for the files in `sources`.
    ///
    /// `list_image_ids` returns the ids that `coco` or `mot` give to still images, or `None` for a video.
    pub fn check_detections<'s>(
        &self,
        path: &Path,
        format: RecordFormat,
        sources: impl IntoIterator<Item = &'s Path>,
        list_image_ids: impl FnOnce() -> Result<Option<HashSet<String>>>,
    ) -> Result<()> {
        self.check_records(path, RecordKind::Detections, sources)?;
        self.check_replacement(path, OutputKind::Records(RecordKind::Detections), || {
            records::find_lost_image_id(path, format, list_image_ids)
        })
    }

    /// Applies the rule to one file, without testing whether it can be written.
    ///
    /// `find_lost_content` is called if `path` is an earlier output of this `kind`. It describes
    /// content of that file that this run would not regenerate, if there is any.
    ///
    /// # Errors
    ///
    /// Returns [`Usage`] if the name or the content of `path` belongs to another kind of file, and
    /// another error if `path` is an input or content would be lost.
    pub fn check_replacement(
        &self,
        path: &Path,
        kind: OutputKind,
        find_lost_content: impl FnOnce() -> Result<Option<String>>,
    ) -> Result<()> {
        self.ensure_not_an_input(path)?;
        kind.check_name(path)?;
        if self.overwrite || !has_content(path) {
            return Ok(());
        }
        let is_replaced = !Output::is_written_in_place(path);
        if kind.matches_file(path) {
            if is_replaced && let Some(lost_content) = find_lost_content()? {
                bail!("{}: this run would not regenerate {lost_content}; {ADVICE}", path.display());
            }
        } else if is_replaced || kind::is_damaged_by_appending(path) {
            bail!(Usage(format!(
                "{}: it holds {}, and would get {kind}; {ADVICE}",
                path.display(),
                kind::describe_file(path)
            )));
        }
        Ok(())
    }

    /// Checks a `directory` whose `files`, an earlier run's crops or frames, this run would remove.
    ///
    /// They may be all that remains of a stream, so no run counts as regenerating them.
    pub fn check_directory(
        &self,
        directory: &Path,
        description: &str,
        files: &[PathBuf],
    ) -> Result<()> {
        ensure!(
            self.overwrite || files.is_empty(),
            "{}: it holds the {description} of another run; {ADVICE}",
            directory.display()
        );
        for file in files {
            self.ensure_not_an_input(file)?;
        }
        Ok(())
    }

    /// Returns an error if `path` is one of the inputs, under any name.
    pub fn ensure_not_an_input(&self, path: &Path) -> Result<()> {
        let Some(output_id) = get_file_id(path) else { return Ok(()) };
        let input_ids = self.input_ids.get_or_init(|| {
            let get_input_id = |&input: &&Path| {
                get_file_id(if input == Path::new("-") { Path::new("/dev/stdin") } else { input })
            };
            self.inputs.iter().filter_map(get_input_id).collect()
        });
        ensure!(
            !input_ids.contains(&output_id),
            "{}: the output would overwrite an input; choose another name",
            path.display()
        );
        Ok(())
    }
}

/// Returns whether `path` is a regular file that is not empty.
pub fn has_content(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0)
}

/// Returns the error that creating the output `path` would return after the work.
pub fn ensure_writable(path: &Path) -> Result<()> {
    // Opening a pipe and closing it would signal end-of-file to its reader.
    if path.is_file() || path.is_dir() || !path.exists() {
        drop(Output::create(path)?);
    }
    Ok(())
}

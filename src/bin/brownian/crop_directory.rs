//! The directory of `detect --crops`, and what becomes of an earlier run's crops in it.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use brownian::video::{CROP_LIST, Crops};

use crate::outputs::{OverwriteGuard, has_content};

/// A `--crops` directory that has passed the overwrite rule.
pub struct CropDirectory {
    path: PathBuf,
    /// An earlier run's crops, and then their list. They are removed only under `--overwrite`.
    earlier_files: Vec<PathBuf>,
    resumes: bool,
}

impl CropDirectory {
    /// Applies the overwrite rule to the directory `path`, and changes nothing yet.
    ///
    /// With `resumes`, the run adds to an earlier run's crops.
    pub fn check(path: &Path, guard: &OverwriteGuard<'_>, resumes: bool) -> Result<Self> {
        let list_path = path.join(CROP_LIST);
        guard.ensure_not_an_input(&list_path)?;
        let mut earlier_files = Vec::new();
        if !resumes && has_content(&list_path) {
            // A list that cannot be parsed names no crop to remove.
            for crop in Crops::read(path).unwrap_or_default() {
                let file = Path::new(&crop.file);
                if file.components().all(|component| matches!(component, Component::Normal(_))) {
                    earlier_files.push(path.join(file));
                }
            }
            earlier_files.push(list_path);
        }
        guard.check_directory(path, "crops", &earlier_files)?;
        Ok(Self { path: path.to_owned(), earlier_files, resumes })
    }

    /// Returns whether [`CropDirectory::open`] will remove files.
    pub fn replaces_crops(&self) -> bool {
        !self.earlier_files.is_empty()
    }

    /// Removes the earlier run's crops, and starts the directory. Files that its list lacks are kept.
    pub fn open(&self) -> Result<Crops> {
        if self.resumes {
            return Ok(Crops::resume(&self.path)?);
        }
        if let Some((list_path, crop_paths)) = self.earlier_files.split_last() {
            let format_list_name = || list_path.display().to_string();
            let list =
                File::options().write(true).open(list_path).with_context(format_list_name)?;
            ensure!(
                !matches!(list.try_lock(), Err(TryLockError::WouldBlock)),
                "{}: another run is still writing crops to this directory",
                self.path.display()
            );
            for crop_path in crop_paths {
                self.remove_crop(crop_path).with_context(|| crop_path.display().to_string())?;
            }
            list.set_len(0).with_context(format_list_name)?;
        }
        Ok(Crops::create(&self.path)?)
    }

    fn remove_crop(&self, crop_path: &Path) -> std::io::Result<()> {
        match fs::remove_file(crop_path) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        if let Some(track_directory) = crop_path.parent().filter(|parent| *parent != self.path) {
            // This fails, as intended, until the track's directory is empty.
            let _ = fs::remove_dir(track_directory);
        }
        Ok(())
    }
}

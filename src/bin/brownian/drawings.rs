//! Where `--draw` puts its pictures.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use brownian::io;
use brownian::video::{Place, Sources, short_name};

use crate::console::Console;
use crate::outputs::{OutputKind, OverwriteGuard};

pub struct Drawings {
    directory: PathBuf,
    /// For each input, the directory of a video's frames. A still image has `.png` after it.
    names: Vec<PathBuf>,
    /// By input, the files of an earlier run's frame directory, which `--overwrite` replaces.
    earlier_frames: HashMap<usize, Vec<PathBuf>>,
}

impl Drawings {
    /// Chooses a name in `directory` for each input, and changes nothing yet.
    ///
    /// A name is skipped if another input has it, or if the overwrite rule protects its file. With
    /// `keeps_frames`, so is a name whose directory holds an earlier run's frames.
    pub fn check(
        directory: &Path,
        inputs: &[PathBuf],
        guard: &OverwriteGuard<'_>,
        keeps_frames: bool,
    ) -> Result<Self> {
        // By lower-case name, as some file systems ignore case.
        let mut copies: HashMap<String, usize> = HashMap::new();
        let mut names = Vec::new();
        let mut earlier_frames = HashMap::new();
        for (input_index, input) in inputs.iter().enumerate() {
            let name = short_name(input);
            let copy = copies.entry(name.to_lowercase()).or_default();
            let (path, frames) = loop {
                *copy += 1;
                let path = directory.join(if *copy == 1 {
                    format!("{name}.boxes")
                } else {
                    format!("{name}.boxes-{copy}")
                });
                let frames = list_directory(&path);
                if guard.check_replacement(&still(&path), OutputKind::Drawing, || Ok(None)).is_ok()
                    && (frames.is_empty() || !keeps_frames)
                {
                    break (path, frames);
                }
            };
            guard.check_directory(&path, "frames", &frames)?;
            if !frames.is_empty() {
                earlier_frames.insert(input_index, frames);
            }
            names.push(path);
        }
        Ok(Self { directory: directory.to_owned(), names, earlier_frames })
    }

    /// Creates the directory, and warns if still images' drawings will be replaced.
    pub fn create_directory(&self, console: &Console) -> Result<()> {
        io::create_folder(&self.directory)?;
        let replaced = self.names.iter().filter(|name| io::is_drawing(&still(name))).count();
        if replaced > 0 {
            console.note(format_args!(
                "warning: {}: replacing {replaced} of an earlier run's drawings",
                self.directory.display()
            ));
        }
        Ok(())
    }

    pub fn save(&mut self, place: Place, png: &[u8]) -> brownian::Result<()> {
        let name = &self.names[place.input];
        let Some(frame) = place.frame else { return io::write(still(name), png) };
        // A longer video's frames would otherwise remain after the new ones.
        for path in self.earlier_frames.remove(&place.input).unwrap_or_default() {
            if io::is_drawing(&path) {
                fs::remove_file(&path).map_err(|cause| brownian::Error::Io { path, cause })?;
            }
        }
        io::create_folder(name)?;
        io::write(name.join(format!("{frame:06}.png")), png)
    }
}

/// Excludes an earlier run's drawings in `directory` from the images that were found by listing
/// directories. A drawing that is among the `named` inputs is still scanned.
pub fn pass_over_earlier(directory: &Path, named: &[PathBuf], sources: &mut Sources) -> Result<()> {
    let Ok(canonical_directory) = directory.canonicalize() else { return Ok(()) };
    let named = HashSet::<&Path>::from_iter(named.iter().map(PathBuf::as_path));
    let is_directory =
        |path: &Path| path.canonicalize().is_ok_and(|path| path == canonical_directory);
    let is_earlier_drawing = |path: &Path| {
        // A frame's parent is `NAME.boxes`, which is scanned on purpose if it is named.
        let parent = path.parent().unwrap_or(path);
        !named.contains(path)
            && (is_directory(parent)
                || !named.contains(parent) && parent.parent().is_some_and(is_directory))
            && io::is_drawing(path)
    };
    let had_inputs = !sources.paths().is_empty();
    sources.retain(|path| !is_earlier_drawing(path));
    ensure!(
        !had_inputs || !sources.paths().is_empty(),
        "{}: it holds only drawings",
        directory.display()
    );
    Ok(())
}

/// Returns the entries of `directory`, or none if it cannot be listed.
fn list_directory(directory: &Path) -> Vec<PathBuf> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn still(name: &Path) -> PathBuf {
    let mut name = name.as_os_str().to_owned();
    name.push(".png");
    name.into()
}

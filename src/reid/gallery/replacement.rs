//! Which entries are lost when one gallery replaces another.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Gallery;
use crate::io::decode_path;
use crate::reid::{Sighting, Sightings};

/// The largest difference between two signatures of one crop, relative to their largest value.
/// Signatures are quantized to 255 levels, and backends may round them differently.
const SIGNATURE_TOLERANCE: f32 = 0.02;

impl Gallery {
    /// Returns the entries that would be lost if `replacement` were saved over this gallery.
    ///
    /// An entry is kept if `replacement` has one with the same source, under any path, that does not
    /// drop its camera. If both galleries have the same model, the signatures must agree too; if not,
    /// the source must be an existing file. A track is also kept by one that has grown from it.
    pub fn find_lost_entries(&self, replacement: &Self) -> Vec<&Sighting> {
        let has_same_model = self.check_same(replacement).is_ok();
        self.find_unmatched(replacement.sightings.iter().collect(), |index, new_index| {
            let entry = &self.sightings[index];
            if !has_same_model || entry.track != replacement.sightings[new_index].track {
                return decode_path(&entry.source).is_file();
            }
            let tolerance =
                SIGNATURE_TOLERANCE * self.codes.row(index).map(f32::abs).fold(0.0, f32::max);
            let mut values = self.codes.row(index).zip(replacement.codes.row(new_index));
            values.all(|(value, new_value)| (value - new_value).abs() <= tolerance)
        })
    }

    /// Returns the entries that a gallery of `sightings` would lack, without reading any crop.
    ///
    /// [`Gallery::find_lost_entries`] returns at least these once that gallery is built.
    pub fn find_entries_missing_from(&self, sightings: &Sightings) -> Vec<&Sighting> {
        self.find_unmatched(sightings.list.iter().map(|(entry, _)| entry).collect(), |_, _| true)
    }

    /// `has_same_content` compares an entry with one of `new_entries` of the same source, by their indices.
    fn find_unmatched(
        &self,
        new_entries: Vec<&Sighting>,
        has_same_content: impl Fn(usize, usize) -> bool,
    ) -> Vec<&Sighting> {
        let mut indices_by_path = HashMap::<PathBuf, Vec<usize>>::new();
        let mut indices_by_track = HashMap::<(PathBuf, &str), Vec<usize>>::new();
        for (new_index, entry) in new_entries.iter().enumerate() {
            let path = resolve_source(entry);
            if let Some(key) = get_track_key(entry, &path) {
                indices_by_track.entry(key).or_default().push(new_index);
            }
            indices_by_path.entry(path).or_default().push(new_index);
        }
        let is_kept = |index: usize, entry: &Sighting| {
            let is_match = |&new_index: &usize| {
                keeps_camera(entry, new_entries[new_index]) && has_same_content(index, new_index)
            };
            // Entries that keep their order need no search, however many share a name.
            if new_entries.get(index) == Some(&entry) && is_match(&index) {
                return true;
            }
            let path = resolve_source(entry);
            if let Some(new_indices) = indices_by_path.get(&path) {
                return new_indices.iter().any(is_match);
            }
            // A track is named after its best crop, which changes as it grows.
            let tracks = get_track_key(entry, &path).and_then(|key| indices_by_track.get(&key));
            tracks
                .into_iter()
                .flatten()
                .any(|new_index| has_grown(entry, new_entries[*new_index]) && is_match(new_index))
        };
        let entries = self.sightings.iter().enumerate();
        entries.filter_map(|(index, entry)| (!is_kept(index, entry)).then_some(entry)).collect()
    }
}

/// Returns the canonical path of an entry's source, or the source itself if it names no file.
fn resolve_source(entry: &Sighting) -> PathBuf {
    decode_path(&entry.source).canonicalize().unwrap_or_else(|_| entry.source.clone().into())
}

/// Returns the directory and the video that identify the track of an entry whose crop is `path`.
fn get_track_key<'a>(entry: &'a Sighting, path: &Path) -> Option<(PathBuf, &'a str)> {
    Some((path.parent()?.to_owned(), &entry.track.as_ref()?.source))
}

fn has_grown(entry: &Sighting, new_entry: &Sighting) -> bool {
    entry.track.as_ref().zip(new_entry.track.as_ref()).is_some_and(|(track, new_track)| {
        let [first, last] = track.frames;
        let [new_first, new_last] = new_track.frames;
        new_track.frames != track.frames && new_first <= first && last <= new_last
    })
}

/// A track's default camera is its video, which the list of crops still names.
fn keeps_camera(entry: &Sighting, new_entry: &Sighting) -> bool {
    let default_camera = entry.track.as_ref().map(|track| &track.source);
    [None, default_camera, new_entry.camera.as_ref()].contains(&entry.camera.as_ref())
}

//! Which entries a gallery has already.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::{Component, Path, PathBuf};

use super::Gallery;
use crate::io::decode_path;

/// A gallery's entries by what their repeats share, so that an addition does not go through them all.
#[derive(Clone, Debug, Default)]
pub struct Repeats {
    hasher: RandomState,
    /// Each entry's key and place.
    entries: BTreeSet<(u64, usize)>,
}

impl Repeats {
    /// The places in `more` of the entries that `gallery` lacks. It is the same gallery in each call, and only grows.
    pub fn lacking(&mut self, gallery: &Gallery, more: &Gallery) -> Vec<usize> {
        let key = |gallery: &Gallery, index: usize| {
            let (seen, scale) = (&gallery.sightings[index], gallery.codes.scale(index).to_bits());
            self.hasher.hash_one((
                Path::new(&seen.source).file_name(),
                &seen.camera,
                &seen.track,
                scale,
            ))
        };
        self.entries
            .extend((self.entries.len()..gallery.len()).map(|index| (key(gallery, index), index)));
        let is_new = |&index: &usize| {
            let (key, new) = (key(more, index), &more.sightings[index]);
            !self.entries.range((key, 0)..=(key, usize::MAX)).any(|&(_, place)| {
                let old = &gallery.sightings[place];
                (&old.camera, &old.track) == (&new.camera, &new.track)
                    && gallery.codes.row(place).eq(more.codes.row(index))
                    && (old.source == new.source
                        || name_one_file(&decode_path(&old.source), &decode_path(&new.source)))
            })
        };
        (0..more.len()).filter(is_new).collect()
    }
}

fn name_one_file(old: &Path, new: &Path) -> bool {
    let Ok(new) = new.canonicalize() else { return false };
    match old.canonicalize() {
        Ok(old) => old == new,
        // It may have been given from another folder, and then only its end can be compared.
        Err(_) => {
            let is_step =
                |part: &Component<'_>| matches!(part, Component::CurDir | Component::ParentDir);
            new.ends_with(PathBuf::from_iter(old.components().skip_while(is_step)))
        }
    }
}

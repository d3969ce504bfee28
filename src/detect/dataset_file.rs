//! A data set from a COCO file. `docs/training.md` has what is read.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::dataset::PERSON;
use super::{Dataset, LabelledImage, Model};
use crate::error::require;
use crate::io::CocoIds;
use crate::io::coco::{Annotation, Category, Coco, check_unit, keys};
use crate::{Error, Observer, Rect, Result};

impl Dataset {
    /// Reads one category of a COCO file: the one named, else the only one, else `person`.
    ///
    /// Images are looked for relative to the file, and then where CVAT, Label Studio and COCO itself
    /// put them. The observer hears of the boxes that are left out.
    pub fn from_coco(
        path: impl AsRef<Path>,
        category: Option<&str>,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let coco = Coco::read(path.as_ref(), observer)?;
        Self::new(&coco, &coco.choose(category, PERSON)?, observer)
    }

    /// Reads one category of a COCO file for scoring, and the ids that
    /// [files of detections](crate::io::read_detections) need.
    ///
    /// Unlike [`Dataset::from_coco`], it prefers the category of `model` to `person`, and sorts the
    /// images by id, which is the order in which pycocotools ranks equal scores.
    pub fn for_evaluation(
        path: impl AsRef<Path>,
        category: Option<&str>,
        model: Option<&Model>,
        observer: &mut dyn Observer,
    ) -> Result<(Self, CocoIds)> {
        let mut coco = Coco::read(path.as_ref(), observer)?;
        coco.images.sort_by_cached_key(|image| image.id.sort_key());
        let own = model.map(Model::category).filter(|name| coco.categories_named(name).is_ok());
        let chosen = coco.choose(category, own.unwrap_or(PERSON))?;
        let dataset = Self::new(&coco, &chosen, observer)?;
        let ids = CocoIds::new(&coco, dataset.paths().map(Path::to_owned).collect(), chosen)?;
        Ok((dataset, ids))
    }

    fn new(coco: &Coco, chosen: &[Category], observer: &mut dyn Observer) -> Result<Self> {
        let path = &coco.path;
        check_unit(coco.annotations().iter().flat_map(|it| &it.bbox))
            .map_err(|cause| Error::file(path, cause))?;
        let (wanted, listed, places) = (keys(chosen), keys(&coco.categories), coco.image_places()?);
        let paths = coco.image_paths(observer)?;
        let repeats = paths.len() - HashSet::<_>::from_iter(&paths).len();
        let mut images = Vec::from_iter(coco.images.iter().zip(paths).map(|(image, path)| {
            LabelledImage { path, size: image.size(), ..LabelledImage::default() }
        }));

        let (mut strays, mut unlisted, mut masks) = (Vec::new(), BTreeMap::new(), 0);
        for annotation in coco.annotations() {
            let Some(&place) = places.get(&annotation.image) else {
                strays.push(&annotation.image);
                continue;
            };
            if wanted.contains(&annotation.category) {
                masks += usize::from(annotation.is_cvat_mask);
                images[place].add(annotation, observer);
            } else {
                images[place].others.extend(annotation.bbox.iter().filter_map(|&it| covered(it)));
            }
            if !listed.contains(&annotation.category) {
                *unlisted.entry(&annotation.category).or_default() += 1;
            }
        }

        let mut warn = |count: usize, what: &str| {
            if count > 0 {
                observer.warning(&Error::file(path, format!("{count} {what}")));
            }
        };
        warn(
            repeats,
            "images are listed again; each entry counts as an image, in which the other entries' boxes are ignored regions",
        );
        warn(
            masks,
            "masks are read as objects despite `iscrowd`, which CVAT sets on every mask; set `ignore` on those that are crowds",
        );
        if let Some(id) = strays.first() {
            warn(
                strays.len(),
                &format!(
                    "boxes are on images that are not listed, such as id {id}, and are left out"
                ),
            );
        }
        for (id, count) in unlisted {
            warn(
                count,
                &format!("boxes have the category id {id}, which is not listed, and are left out"),
            );
        }
        let mut images = Vec::from_iter(images.into_iter().map(|image| match image.size {
            Some(size) => image.within(size, observer),
            None => image,
        }));
        if repeats > 0 {
            ignore_boxes_of_repeated_entries(&mut images).map_err(|error| error.blame(path))?;
        }
        Ok(Self { category: chosen[0].name(), images, negatives: Vec::new() })
    }
}

/// Where several of `images` are one file, makes each one's boxes ignored regions in the others, so
/// that a labeled object is neither background nor a false positive.
fn ignore_boxes_of_repeated_entries(images: &mut [LabelledImage]) -> Result<()> {
    /// Bounds the memory, which grows with the product of a file's entries and boxes.
    const MAX_REGIONS_PER_FILE: usize = 1 << 20;
    let to_bits = |bbox: &Rect| <[f64; 4]>::from(*bbox).map(f64::to_bits);
    let list_boxes = |image: &LabelledImage| {
        BTreeSet::from_iter(image.boxes.iter().chain(&image.ignored).map(to_bits))
    };
    let mut entries_by_path = BTreeMap::<PathBuf, Vec<&mut LabelledImage>>::new();
    for image in images {
        entries_by_path.entry(image.path.clone()).or_default().push(image);
    }
    for (path, entries) in entries_by_path {
        let all_boxes = BTreeSet::from_iter(entries.iter().flat_map(|entry| list_boxes(entry)));
        require!(
            (entries.len() - 1).saturating_mul(all_boxes.len()) <= MAX_REGIONS_PER_FILE,
            "{} is listed {} times with different boxes; list it once",
            path.display(),
            entries.len()
        );
        for entry in entries {
            let entry_boxes = list_boxes(entry);
            let other_boxes = all_boxes.difference(&entry_boxes);
            entry.ignored.extend(other_boxes.map(|bits| Rect::from(bits.map(f64::from_bits))));
        }
    }
    Ok(())
}

impl LabelledImage {
    fn add(&mut self, annotation: &Annotation, observer: &mut dyn Observer) {
        let fault = match &annotation.bbox {
            &Ok(bbox) if bbox.width > 0.0 && bbox.height > 0.0 => {
                let list = if annotation.is_ignored { &mut self.ignored } else { &mut self.boxes };
                return list.push(bbox);
            }
            &Ok(bbox) => {
                // It may have been drawn backwards, around an object that is no background.
                self.ignored.extend(covered(bbox));
                format!("{:?} has no positive width and height", <[f64; 4]>::from(bbox))
            }
            Err(why) => why.to_string(),
        };
        observer.warning(&Error::file(&self.path, format!("the box {fault}, and is left out")));
    }
}

/// What lies between a box's corners, whichever way round they are.
fn covered(bbox: Rect) -> Option<Rect> {
    let Rect { x, y, width, height } = bbox;
    Some(Rect::new(x.min(x + width), y.min(y + height), width.abs(), height.abs()))
        .filter(|bbox| bbox.area() > 0.0)
}

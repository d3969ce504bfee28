//! Detections in COCO's results format, which names images and categories by id.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::coco::{Annotation, Category, Coco, Id, Key, check_size, keys};
use super::{Cause, Frame, ImageIndex, decode_path, json};
use crate::{Detection, Error, Observer, Rect, Result, Size};

/// The ids that a COCO annotation file gives to its images and to one category.
#[derive(Debug)]
pub struct CocoIds {
    pub(super) images: ImageIndex,
    image_ids: Vec<Id>,
    sizes: Vec<Option<Size>>,
    places: HashMap<Key, usize>,
    /// The categories that have the wanted name.
    wanted: Vec<Category>,
    listed: HashSet<Key>,
}

/// An item of the JSON array that `pycocotools` loads as results.
#[derive(Clone, Debug, Serialize)]
pub struct CocoResult<'a> {
    image_id: &'a Id,
    category_id: &'a Id,
    bbox: Rect,
    score: f32,
}

impl CocoIds {
    /// Reads the ids of the images, and of the file's only category or else the one named.
    pub fn read(path: impl AsRef<Path>, category: &str) -> Result<Self> {
        let coco = Coco::read(path.as_ref(), &mut ())?;
        Self::new(&coco, coco.image_paths(&mut ())?, coco.choose(None, category)?)
    }

    pub(crate) fn new(coco: &Coco, paths: Vec<PathBuf>, wanted: Vec<Category>) -> Result<Self> {
        Ok(Self {
            images: ImageIndex::new(paths),
            image_ids: coco.images.iter().map(|image| image.id.clone()).collect(),
            sizes: coco.images.iter().map(|image| image.size()).collect(),
            places: coco.image_places()?,
            wanted,
            listed: keys(&coco.categories),
        })
    }

    /// Where a still image is in the list: it is the same file, or the one whose path ends most like its source.
    pub fn place_of(&self, image: &Frame) -> Result<usize> {
        let source = &decode_path(&image.source);
        let unlisted = || Error::file(source, "it has no id, as the COCO file does not list it");
        self.images.by_path(source)?.ok_or_else(unlisted)
    }

    /// Returns the id of the listed image that the file `source` belongs to, as JSON text.
    pub fn find_image_id(&self, source: &Path) -> Option<String> {
        let index = self.images.by_path(source).ok()??;
        serde_json::to_string(&self.image_ids[index]).ok()
    }

    /// A still image's detections, with the id of [its place](CocoIds::place_of). It must have the listed size.
    pub fn of_image(&self, image: &Frame) -> Result<Vec<CocoResult<'_>>> {
        self.results(self.place_of(image)?, image)
    }

    /// A video frame's detections, if it is listed. Frame 0 is the image named 1, such as `000001.jpg`.
    pub fn of_video_frame(&self, frame: &Frame) -> Result<Vec<CocoResult<'_>>> {
        let place = self.images.by_frame(frame.frame)?;
        place.map_or(Ok(Vec::new()), |place| self.results(place, frame))
    }

    fn results(&self, place: usize, frame: &Frame) -> Result<Vec<CocoResult<'_>>> {
        let listed = self.sizes[place].filter(|_| frame.width > 0 && frame.height > 0);
        check_size(Path::new(&frame.source), listed, Size::new(frame.width, frame.height))?;
        let (image_id, category_id) = (&self.image_ids[place], &self.wanted[0].id);
        let result = |&Detection { bbox, score }| CocoResult { image_id, category_id, bbox, score };
        Ok(frame.detections.iter().map(result).collect())
    }

    /// The wanted category's detections in a results file, for each image.
    pub(super) fn parse(
        &self,
        (path, text): (&Path, &str),
        observer: &mut dyn Observer,
    ) -> Result<Vec<Vec<Detection>>, Cause> {
        let results: Vec<Annotation> =
            json::parse(text).map_err(|cause| format!("not COCO results: {cause}"))?;
        let wanted = keys(&self.wanted);
        let (mut found, mut strays) = (vec![Vec::new(); self.image_ids.len()], 0);
        for (result, nth) in results.iter().zip(1..) {
            let place = self.places.get(&result.image);
            let Some(&place) = place.filter(|_| self.listed.contains(&result.category)) else {
                strays += 1;
                continue;
            };
            if wanted.contains(&result.category) {
                let bbox =
                    result.bbox.clone().map_err(|why| format!("result {nth}: the box {why}"))?;
                let score =
                    result.score.ok_or_else(|| format!("result {nth} has no finite `score`"))?;
                found[place].push(Detection { bbox, score });
            }
        }
        if !results.is_empty() && found.iter().all(Vec::is_empty) {
            let (id, name) = (self.wanted[0].id.key(), self.wanted[0].name());
            return Err(format!(
                "no result has both the id of a listed image and the category id {id}, of `{name}`"
            )
            .into());
        }
        if strays > 0 {
            let cause = format!(
                "{strays} results have an image or category id that is not listed, and are left out"
            );
            observer.warning(&Error::file(path, cause));
        }
        Ok(found)
    }
}

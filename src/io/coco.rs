//! The parts of a COCO annotation file that detection uses.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::json::{self, number};
use super::{Opened, coco_paths, coco_shapes};
use crate::{Error, Observer, Rect, Result, Size};

/// An id as it was written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Id(Value);

/// What ids compare by, as tools mix `7`, `7.0` and `"7"` in one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    Whole(i64),
    Text(Box<str>),
}

impl Id {
    pub fn key(&self) -> Key {
        let text = match &self.0 {
            Value::Number(id) if id.is_f64() => id.as_f64().unwrap_or_default().to_string(),
            other => text(other),
        };
        text.parse().map_or_else(|_| Key::Text(text.into()), Key::Whole)
    }

    /// Returns a key that sorts as in Python: numbers by value, and strings by code point.
    pub fn sort_key(&self) -> Key {
        self.0.as_str().map_or_else(|| self.key(), |text| Key::Text(text.into()))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(id) => id.fmt(f),
            Self::Text(id) => id.fmt(f),
        }
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `images` and `categories`")]
pub struct Coco {
    #[serde(skip)]
    pub path: PathBuf,
    pub images: Vec<Image>,
    /// A test set's list of images has none.
    annotations: Option<Vec<Annotation>>,
    pub categories: Vec<Category>,
}

#[derive(Deserialize)]
pub struct Image {
    pub id: Id,
    file_name: String,
    #[serde(default)]
    width: Value,
    #[serde(default)]
    height: Value,
}

/// A labelled box, or a detection in a results file.
#[derive(Deserialize)]
#[serde(from = "WrittenAnnotation")]
pub struct Annotation {
    pub image: Key,
    pub category: Key,
    /// Or what is wrong with it. Its sides may be negative.
    pub bbox: Result<Rect, Box<str>>,
    pub score: Option<f32>,
    pub is_ignored: bool,
    /// Whether it is an object despite its `iscrowd`, which CVAT sets on every mask.
    pub is_cvat_mask: bool,
}

/// Only one is in memory at a time, as outlines are most of a file.
#[derive(Deserialize)]
#[serde(expecting = "an object with an `image_id`")]
struct WrittenAnnotation {
    image_id: Id,
    #[serde(default)]
    category_id: Id,
    #[serde(default)]
    bbox: Value,
    /// It is parsed only where the box needs it.
    segmentation: Option<Box<RawValue>>,
    #[serde(default)]
    attributes: Value,
    #[serde(default)]
    score: Value,
    #[serde(default)]
    iscrowd: Value,
    #[serde(default)]
    ignore: Value,
}

impl From<WrittenAnnotation> for Annotation {
    fn from(written: WrittenAnnotation) -> Self {
        let attributes = &written.attributes;
        let segmentation = written.segmentation.as_deref().map_or("", RawValue::get);
        let degrees = number(&attributes["rotation"]).unwrap_or(0.0);
        let is_crowd = is_set(&written.iscrowd);
        let is_marked_by_user = is_set(&written.ignore)
            || ["iscrowd", "is_crowd"].iter().any(|name| is_set(&attributes[name]));
        let is_cvat_mask = is_crowd
            && !is_marked_by_user
            && segmentation.starts_with('{')
            && attributes.get("occluded").is_some();
        Self {
            image: written.image_id.key(),
            category: written.category_id.key(),
            bbox: coco_shapes::upright_box(&written.bbox, degrees, segmentation),
            // Adding 0 turns -0 into 0, so that the two rank as equal scores.
            score: number(&written.score).map(|score| score as f32 + 0.0),
            is_ignored: (is_crowd && !is_cvat_mask) || is_set(&written.ignore),
            is_cvat_mask,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Category {
    pub id: Id,
    /// Converters from YOLO name classes by number.
    name: Value,
    #[serde(default)]
    supercategory: Value,
}

impl Coco {
    pub fn read(path: &Path, observer: &mut dyn Observer) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::file(path, describe_directory(path)));
        }
        let file = Opened::file(path)?;
        let other_kind = match file.head().trim_ascii_start() {
            [b'[', ..] => {
                Some("a list, such as results or Label Studio's own JSON; export as COCO")
            }
            [b'<', ..] => Some("XML; export as COCO"),
            [b'P', b'K', 3, 4, ..] => {
                Some("a zip archive; unpack it, and name the JSON file in it")
            }
            _ => None,
        };
        if let Some(kind) = other_kind {
            return Err(Error::file(path, format!("not a COCO annotation file, but {kind}")));
        }
        let mut coco: Self = json::read(file, "a COCO annotation file in UTF-8", observer)?;
        path.clone_into(&mut coco.path);
        coco.drop_placeholders();
        Ok(coco)
    }

    /// Roboflow lists a parent of all the categories, whose own is `none`, and others a background. Neither has any box.
    fn drop_placeholders(&mut self) {
        let used = HashSet::<_>::from_iter(self.annotations().iter().map(|it| &it.category));
        let parents =
            HashSet::<_>::from_iter(self.categories.iter().map(|it| folded(&it.supercategory)));
        let is_real = |category: &&Category| {
            let name = folded(&category.name);
            let is_root = category.supercategory == "none" && parents.contains(&name);
            used.contains(&category.id.key())
                || !(is_root || name.trim_matches('_') == "background")
        };
        let real = Vec::from_iter(self.categories.iter().filter(is_real).cloned());
        if !real.is_empty() {
            self.categories = real;
        }
    }

    pub fn annotations(&self) -> &[Annotation] {
        self.annotations.as_deref().unwrap_or_default()
    }

    /// Where each image is, or else where it should be.
    pub fn image_paths(&self, observer: &mut dyn Observer) -> Result<Vec<PathBuf>> {
        let names = Vec::from_iter(self.images.iter().map(|image| image.file_name.as_str()));
        coco_paths::locate(&self.path, &names, observer)
    }

    /// The place of each image in the list, by its id.
    pub fn image_places(&self) -> Result<HashMap<Key, usize>> {
        let mut places = HashMap::new();
        for (place, image) in self.images.iter().enumerate() {
            if places.insert(image.id.key(), place).is_some() {
                let cause = format!("two images have the id {}", image.id.key());
                return Err(Error::file(&self.path, cause));
            }
        }
        Ok(places)
    }

    /// The `named` category, else the only one, else the `usual` one, as [`Coco::categories_named`] gives it.
    pub fn choose(&self, named: Option<&str>, usual: &str) -> Result<Vec<Category>> {
        let names = HashSet::<_>::from_iter(self.categories.iter().map(|it| folded(&it.name)));
        match named {
            None if names.len() == 1 => Ok(self.categories.clone()),
            _ => self.categories_named(named.unwrap_or(usual)),
        }
    }

    /// The categories of this name, in any letter case. There is at least one.
    pub fn categories_named(&self, name: &str) -> Result<Vec<Category>> {
        let (all, wanted) = (self.categories.iter(), folded(&name.into()));
        let named = Vec::from_iter(all.clone().filter(|it| folded(&it.name) == wanted).cloned());
        if named.is_empty() {
            let names = Vec::from_iter(all.map(Category::name)).join(", ");
            let cause = match self.categories.len() {
                0 => "it lists no category".to_owned(),
                _ => format!("it has no category `{name}`, only: {names}"),
            };
            return Err(Error::file(&self.path, cause));
        }
        Ok(named)
    }
}

impl Image {
    pub fn size(&self) -> Option<Size> {
        Some(Size::new(number(&self.width)? as usize, number(&self.height)? as usize))
            .filter(|size| size.width > 0 && size.height > 0)
    }
}

impl Category {
    pub fn name(&self) -> String {
        text(&self.name)
    }
}

/// Returns the error message for a `directory` given in place of a COCO file, with the JSON files
/// that the user may have meant.
fn describe_directory(directory: &Path) -> String {
    const MAX_SUGGESTIONS: usize = 5;
    let list_entries = |directory: &Path| {
        std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    // Exports keep the file at their root or one level down, as in `annotations/` and `train/`.
    let mut candidates: Vec<PathBuf> = list_entries(directory)
        .flat_map(|entry| list_entries(&entry).chain([entry]))
        .filter(|path| path.extension().is_some_and(|text| text.eq_ignore_ascii_case("json")))
        .collect();
    candidates.sort_by_cached_key(|path| (path.components().count(), path.clone()));
    let suggestions: Vec<String> =
        candidates.iter().take(MAX_SUGGESTIONS).map(|path| path.display().to_string()).collect();
    let advice = if suggestions.is_empty() {
        "it has no JSON file, so export the labels as COCO".to_owned()
    } else {
        format!("pass the JSON file, such as {}", suggestions.join(" or "))
    };
    format!("expected a COCO annotation file, but the path is a directory; {advice}")
}

pub fn keys(categories: &[Category]) -> HashSet<Key> {
    categories.iter().map(|category| category.id.key()).collect()
}

/// Converters from YOLO at times leave its fractions, and no object fits in the first pixel.
pub fn check_unit<'a>(boxes: impl Iterator<Item = &'a Rect>) -> Result<(), &'static str> {
    let sides = boxes.filter(|bbox| bbox.area() > 0.0).flat_map(|&bbox| <[f64; 4]>::from(bbox));
    if sides.reduce(f64::max).is_some_and(|largest| largest <= 1.0) {
        return Err(
            "its boxes are fractions of their images, and must be in pixels; multiply them by each image's size",
        );
    }
    Ok(())
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
}

/// By way of capitals, so that ß is ss.
fn folded(name: &Value) -> String {
    text(name).to_uppercase().to_lowercase()
}

fn is_set(flag: &Value) -> bool {
    *flag == true
        || flag.as_str().is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
        || number(flag).is_some_and(|flag| flag != 0.0)
}

/// Refuses a picture of another size than its boxes are `listed` for.
pub fn check_size(picture: &Path, listed: Option<Size>, found: Size) -> Result<()> {
    let Some(size) = listed.filter(|&size| size != found) else { return Ok(()) };
    let advice = if size == Size::new(found.height, found.width) {
        "the labels may have ignored its EXIF orientation: swap the listed width and height if the boxes fit the picture as it is displayed, and else remove its orientation"
    } else {
        "was it resized after labelling, or is it another picture of the same name?"
    };
    let cause =
        format!("its boxes are for {size} pixels, and it is displayed as {found}; {advice}");
    Err(Error::file(picture, cause))
}

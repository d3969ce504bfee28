//! Labels in the names of files and directories.

use std::path::Path;

use crate::Error;
use crate::reid::Label;

pub fn unlabelled(path: &Path) -> Error {
    Error::file(
        path,
        "its name has no label; name it like 0042_c1_000.png (person, camera, shot), or give each of two or more people a subfolder",
    )
}

/// Labels come first in a name, so it does not matter if its end is not UTF-8.
pub fn stem(path: &Path) -> &str {
    let mut parts = path.file_stem().unwrap_or_default().as_encoded_bytes().utf8_chunks();
    parts.next().map_or("", |part| part.valid())
}

pub fn named(path: &Path) -> Option<Label> {
    market(stem(path)).or_else(|| cuhk01(stem(path)))
}

/// `0042_c1…`, where person -1 is junk and camera 0 is unknown.
pub fn market(name: &str) -> Option<Label> {
    let (person, rest) = number(name.strip_prefix('-').unwrap_or(name))?;
    let (camera, _) = number(rest.strip_prefix("_c").or(rest.strip_prefix("_C"))?)?;
    Some(Label {
        person: (!name.starts_with('-')).then(|| person.to_string()),
        camera: (camera > 0).then(|| camera.to_string()),
    })
}

/// `0042003`: four digits of a person, and three of a shot. Each camera took two shots.
fn cuhk01(name: &str) -> Option<Label> {
    let (both, rest) = number(name)?;
    (name.len() == 7 && rest.is_empty() && (1..=4).contains(&(both % 1000)))
        .then(|| Label::new(both / 1000, (both % 1000).div_ceil(2)))
}

/// The number that a text starts with, and the rest.
pub fn number(text: &str) -> Option<(u64, &str)> {
    let rest = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

/// Returns whether a directory's `name` is that of a camera, such as `c1`, `cam2`, `cam_a` or `Camera 3`.
pub fn is_camera_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let suffix = name.strip_prefix("camera").or_else(|| name.strip_prefix("cam"));
    match suffix {
        Some(suffix) => suffix.starts_with(|character: char| !character.is_alphabetic()),
        None => name.strip_prefix('c').is_some_and(|digits| digits.parse::<u8>().is_ok()),
    }
}

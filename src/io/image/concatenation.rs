//! Detects video that is a concatenation of image files, such as Motion JPEG.

use image::ImageFormat;
use memchr::memmem;

use crate::io::jpeg;

const PNG_END: &[u8] = b"IEND\xae\x42\x60\x82";
/// The number of leading bytes that all frames of such a video have in common.
const COMMON_PREFIX_LENGTH: usize = 11;

/// Returns whether files of `format` are concatenated to make video.
pub fn can_be_concatenated(format: ImageFormat) -> bool {
    matches!(format, ImageFormat::Jpeg | ImageFormat::Png | ImageFormat::Pnm)
}

/// Returns whether another frame follows the first image in `bytes`, which may be a file's prefix.
pub fn is_concatenated_video(bytes: &[u8], format: ImageFormat) -> bool {
    match format {
        ImageFormat::Jpeg => jpeg::is_motion_jpeg(bytes),
        ImageFormat::Png => has_repeated_prefix(bytes, PNG_END),
        ImageFormat::Pnm => has_repeated_prefix(bytes, b""),
        _ => false,
    }
}

/// Returns whether the leading bytes occur again after `image_end` and any zero padding.
fn has_repeated_prefix(bytes: &[u8], image_end: &[u8]) -> bool {
    let Some((prefix, rest)) = bytes.split_at_checked(COMMON_PREFIX_LENGTH) else {
        return false;
    };
    memmem::find_iter(rest, prefix).any(|offset| {
        let last_index = rest[..offset].iter().rposition(|&byte| byte != 0).unwrap_or(0);
        rest[..=last_index].ends_with(image_end)
    })
}

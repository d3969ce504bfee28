//! Files: images, video, folders, arrays and annotations.

mod batch;
pub(crate) mod coco;
mod coco_paths;
mod coco_results;
mod coco_shapes;
mod contents;
mod detections;
mod draft;
mod folder;
mod image;
mod image_index;
mod jpeg;
mod json;
mod labels;
pub(crate) mod model_file;
mod mot;
mod npy;
mod npy_writer;
mod opened;
mod output;
mod png;
mod range_tracker;
mod regions;
mod sample_range;
mod table;
mod text;
mod tiff;
pub(crate) mod y4m;

use std::path::Path;

pub(crate) use self::batch::Batch;
pub use self::coco_results::{CocoIds, CocoResult};
pub use self::contents::{Contents, open_contents, open_contents_with};
pub use self::detections::{Frame, decode_path, encode_path, read_detections};
pub use self::folder::{
    ListOptions, create_folder, images_in, is_named_as_image, list_images, starts_as_photo,
};
pub(crate) use self::folder::{
    describe_skipped_subdirectories, folders_in, images_under, loose_images,
};
pub(crate) use self::image::raster::infer_common_range;
pub(crate) use self::image::{EncodedImage, open_with_defaults, pixels_in, read_u16_raster};
pub use self::image::{open, open_with};
pub(crate) use self::image_index::ImageIndex;
pub(crate) use self::labels::read_labels;
pub use self::model_file::stored_kind;
pub use self::mot::{mot_frames, mot_line};
pub use self::npy::{Array, open_matrices};
pub use self::npy_writer::{NpyWriter, save_npy};
pub(crate) use self::opened::Opened;
pub(crate) use self::output::link_target;
pub use self::output::{Output, write};
pub(crate) use self::png::encode_png;
pub use self::png::{encode_drawing, is_drawing, save_png};
pub use self::range_tracker::SampleRangeTracker;
pub use self::regions::read_regions;
pub use self::sample_range::{SampleHistogram, SampleRange, SampleRanges};
pub(crate) use self::text::{decode_text, read_text, text_bytes};
pub use self::y4m::Y4mReader;
use crate::Error;

/// What is wrong with a file's content, before its name is put in front.
type Cause = Box<dyn std::error::Error>;

/// Attaches `path` to a decoder's error. A failed allocation stays [`Error::OutOfMemory`].
fn to_file_error(path: &Path, error: Cause) -> Error {
    match error.downcast_ref() {
        Some(&Error::OutOfMemory { bytes, .. }) => {
            Error::OutOfMemory { path: Some(path.to_owned()), bytes }
        }
        _ => Error::file(path, error),
    }
}

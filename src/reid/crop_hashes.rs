//! Content hashes that tell whether a crop was trained on.

use image::RgbImage;
use twox_hash::XxHash3_64;

use crate::Result;
use crate::error::require;
use crate::io::model_file::{Tensor, Tensors};

const TENSOR_NAME: &str = "training_crops";

/// The XXH3-64 of a crop's RGB pixels, seeded with its width, in little-endian order. It does not
/// depend on the crop's file name or lossless format. Models store it, so it must not change.
pub type CropHash = [u8; 8];

pub fn hash_crop(crop: &RgbImage) -> CropHash {
    // An image's buffer may be longer than its pixels.
    let byte_count = 3 * crop.width() as usize * crop.height() as usize;
    XxHash3_64::oneshot_with_seed(crop.width().into(), &crop.as_raw()[..byte_count]).to_le_bytes()
}

/// A sorted set of hashes. With 100,000 crops on each side, the probability of any false match is 5e-10.
#[derive(Debug, Default)]
pub struct CropHashes(Vec<CropHash>);

impl CropHashes {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, hash: &CropHash) -> bool {
        self.0.binary_search(hash).is_ok()
    }

    pub fn to_tensor(&self) -> Tensor<'_> {
        Tensor::new(TENSOR_NAME, &[self.len(), size_of::<CropHash>()], self.0.as_flattened())
    }

    /// Reads the `count` hashes of a model file.
    pub fn read(tensors: &Tensors<'_>, count: usize) -> Result<Self> {
        let bytes = tensors.get::<u8>(TENSOR_NAME)?;
        let (hashes, remainder) = bytes.as_chunks();
        require!(
            hashes.len() == count && remainder.is_empty(),
            "`{TENSOR_NAME}` has {} bytes, expected {count} hashes of {} bytes",
            bytes.len(),
            size_of::<CropHash>()
        );
        Ok(hashes.iter().copied().collect())
    }
}

impl FromIterator<CropHash> for CropHashes {
    fn from_iter<I: IntoIterator<Item = CropHash>>(hashes: I) -> Self {
        let mut hashes = Vec::from_iter(hashes);
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes)
    }
}

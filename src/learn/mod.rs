//! Learning from vectors. Nothing here knows of images.

pub mod boost;
pub mod codes;
pub mod dense;
mod discriminant;
pub mod kernel_maps;
pub mod lfda;
pub mod pca;
pub mod standardise;
pub mod svm;
pub mod trees;
pub mod xqda;

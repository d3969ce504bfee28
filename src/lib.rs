//! Second-order image descriptors and sliding-window detection, on the GPU and in SIMD.
//!
//! An [`Engine`] turns an image, or your own layers, into [`Integrals`] and dense grids of Brownian,
//! covariance or correlation matrices, or the matrices of any [`Regions`]. [`spd`] has their geometry.
//! A [`Detector`] slides boosted trees or a linear SVM over such grids.
//!
//! ```
//! use brownian::{Backend, Detector, Engine, Grid};
//!
//! let engine = Engine::new(Backend::Auto)?;
//! let image = brownian::open("samples/street.png")?;
//! let grid = engine.describe(&image, &Grid::new(16, 8))?; // ndarray (rows, columns, 78)
//! let people = Detector::people(&engine)?.detect(&image)?;
//! # assert_eq!(grid.dim(), (59, 79, 78));
//! # assert_eq!(people.len(), 3);
//! # Ok::<(), brownian::Error>(())
//! ```
//!
//! The Cargo features `gpu` and `cli` are on by default. Without them, neither wgpu nor clap is built.

mod backend;
pub mod classify;
mod crops;
mod descriptor;
pub mod detect;
mod detection;
pub mod diagnostics;
mod engine;
mod error;
mod frame;
mod geometry;
mod hog;
mod importance;
mod input;
mod integrals;
mod interrupt;
pub mod io;
mod layers;
mod learn;
pub mod limits;
mod moments;
mod names;
mod plan;
mod plane;
mod progress;
mod quantile;
mod regularization;
pub mod reid;
mod scaling;
pub mod spd;
mod spectrum;
mod statistics;
pub mod video;
mod yuv;

pub use descriptor::{Descriptor, Grid, Regions, Term};
pub use detect::Detector;
pub use detection::Detection;
pub use engine::{Backend, Engine, EngineOptions, Scoring, Stream};
pub use error::{Error, Result};
pub use frame::{FrameView, ImageView, PixelFormat};
pub use geometry::{Rect, Region, Size};
pub use importance::Importance;
pub use input::Input;
pub use integrals::Integrals;
pub use interrupt::interruptible;
pub use io::open;
pub use layers::{Channel, Filter, Layer, LayerSet};
pub use plane::Plane;
pub use progress::{Observer, Progress};
pub use scaling::{Scale, Scaling};
pub use statistics::Dependence;
pub use yuv::{Chroma, YuvFormat, YuvImage};
pub use {image, ndarray};

/// Working on a device of your own.
#[cfg(feature = "gpu")]
pub mod gpu {
    pub use wgpu;

    pub use crate::backend::gpu::{DeviceFrame, Variant};
}

/// Runs the Rust that the README and the manual show.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;

    #[doc = include_str!("../docs/descriptors.md")]
    struct Descriptors;

    #[doc = include_str!("../docs/embedding.md")]
    struct Embedding;
}

//! Person re-identification: given a crop of a person, rank a gallery from other cameras.
//!
//! ```
//! use brownian::image::imageops::crop_imm;
//! use brownian::reid::{Gallery, Model, Sightings};
//!
//! let engine = brownian::Engine::new(brownian::Backend::Auto)?;
//! let street = brownian::open("samples/street.png")?;
//! let crop = |x, y| crop_imm(&street, x, y, 60, 160).to_image();
//!
//! let model = Model::default(); // It needs no training, and gains much from a `Trainer`.
//! let seen = Sightings::from(vec![crop(40, 200), crop(300, 220), crop(500, 180)]);
//! let gallery = Gallery::of(&engine, &model, &seen, &mut ())?;
//!
//! let queries = Gallery::of(&engine, &model, &vec![crop(302, 222)].into(), &mut ())?;
//! let matches = gallery.rank(&engine, &queries, 2, &mut ())?;
//! assert_eq!(matches[0][0].index, 1);
//! # Ok::<(), brownian::Error>(())
//! ```

mod crop_hashes;
mod distances;
mod evaluate;
mod fusion;
mod gallery;
mod gallery_file;
mod labelled;
mod layouts;
mod leakage;
mod method;
mod metric;
mod model;
mod mrcg;
mod repeats;
mod scores;
mod sightings;
mod signature;
mod signer;
mod train;
mod trial;

pub use evaluate::{Evaluation, Evaluator, Learning};
pub use gallery::{Gallery, Match};
pub use labelled::{Label, Labelled};
pub use layouts::DatasetLayout;
pub use method::Method;
pub use model::Model;
pub use scores::{CameraPair, Scores};
pub use sightings::{Sighting, Sightings, Track};
pub use train::Trainer;

pub use crate::crops::Crops;

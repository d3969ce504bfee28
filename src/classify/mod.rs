//! Sorting whole crops into two or more classes, by a linear SVM over a grid of matrices.
//!
//! ```
//! use brownian::classify::{Crops, Labelled, Trainer};
//! use brownian::ndarray::Array4;
//!
//! let engine = brownian::Engine::new(brownian::Backend::Auto)?;
//! // Two layers that rise together, or against each other.
//! let crops = Array4::from_shape_fn((20, 16, 16, 2), |(crop, _, x, layer)| {
//!     (crop + if layer == 1 && crop % 2 == 1 { 15 - x } else { x }) as f32
//! });
//! let data = Labelled::new(crops.clone().into(), ["with", "against"].repeat(10))?;
//! let model = Trainer::new(&engine).train(&data, &mut ())?;
//!
//! let found = model.predict(&engine, &Crops::from(crops), &mut ())?;
//! assert_eq!(model.classes()[found[1].as_ref().unwrap().class], "against");
//! # Ok::<(), brownian::Error>(())
//! ```

mod evaluate;
mod features;
mod label_type;
mod labelled;
mod model;
mod no_data;
mod ranges;
mod recipe;
mod solve;
mod train;

pub use crate::crops::{Crops, Origin};
pub use evaluate::{ClassScores, Evaluation};
pub use features::Features;
pub use label_type::LabelType;
pub use labelled::Labelled;
pub use model::{Model, Prediction};
pub use train::Trainer;

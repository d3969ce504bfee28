//! The extension module `brownian._native`. The package's Python files give it names, defaults and
//! docstrings, and hand it only aligned arrays of the types that it takes.

mod call;
mod classify;
mod deep_samples;
mod describe;
mod detect;
mod engine;
mod logging;
mod memory;
mod overwrite;
mod reid;
mod source;
mod spd;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        call::GpuError,
        classify::{Classifier, Crops, Features},
        deep_samples::{SampleRangeTracker, infer_sample_range, to_8_bits},
        describe::{
            describe, describe_batch, describe_regions, describe_whole, fit_scaling, integrals,
            layers,
        },
        detect::{Model, Stream},
        engine::{Engine, devices},
        logging::flush_log,
        reid::{Gallery, People, ReidModel, Sightings},
        source::{Layers, narrow, open, save_png, to_rgb},
        spd::{
            curvature, dependence, distances, from_squares, holds_squares, karcher_mean, nearest,
            tangent, to_squares,
        },
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn initialize(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::logging::install_logger();
        Ok(())
    }
}

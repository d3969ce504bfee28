//! Engines.

use brownian::{Backend, EngineOptions, Result};
use pyo3::prelude::*;

use crate::call::{Named, Object, plain, run};

#[pyclass(frozen, module = "brownian._native")]
pub struct Engine(brownian::Engine);

impl Engine {
    pub fn live(&self) -> Result<&brownian::Engine> {
        self.0.in_this_process()
    }
}

#[pymethods]
impl Engine {
    #[new]
    fn new(
        py: Python<'_>,
        backend: Named<Backend>,
        threads: Option<usize>,
        adapter: Option<String>,
        simd: Option<String>,
    ) -> PyResult<Self> {
        let options = EngineOptions::new(backend.0).threads(threads).adapter(adapter).simd(simd);
        run(py, || brownian::Engine::with_options(&options).map(Self))
    }

    fn __str__(&self, py: Python<'_>) -> PyResult<String> {
        run(py, || Ok(self.live()?.to_string()))
    }
}

#[pyfunction]
pub fn devices(py: Python<'_>) -> Object<'_> {
    plain(py, &py.detach(brownian::diagnostics::devices))
}

//! Layers, integral images and matrices.

use brownian::ndarray::Array2;
use brownian::{Descriptor, Error, Grid, Input, Region, Regions, Result, Scale, Scaling, Term};
use numpy::{PyArray3, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::call::{Named, Object, array, raise, run};
use crate::engine::Engine;
use crate::memory::allocate_vec;
use crate::source::{Source, SourceView};

pub struct Wanted {
    descriptor: Descriptor,
    means: bool,
    scaling: Option<Scaling>,
}

impl FromPyObject<'_, '_> for Wanted {
    type Error = PyErr;

    fn extract(tuple: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (Named(descriptor), means, bands): (_, _, Option<Vec<_>>) = tuple.extract()?;
        Ok(Self { descriptor, means, scaling: bands.map(Scaling::new).transpose().map_err(raise)? })
    }
}

impl Wanted {
    fn grid(&self, (patch, stride): (usize, usize)) -> Grid {
        Grid::new(patch, stride).descriptor(self.descriptor).means(self.means)
    }
}

fn views<'a>(sources: &'a [Source<'_>]) -> Vec<SourceView<'a>> {
    sources.iter().map(Source::view).collect()
}

fn inputs<'a>(crops: &'a [SourceView<'_>], scaling: &'a Option<Scaling>) -> Result<Vec<Input<'a>>> {
    let input = |(index, crop): (usize, &'a SourceView<'_>)| {
        crop.input(scaling).map_err(|cause| Error::Invalid(format!("crop {index}: {cause}")))
    };
    crops.iter().enumerate().map(input).collect()
}

#[pyfunction]
pub fn layers<'py>(py: Python<'py>, engine: &Engine, source: Source<'py>) -> Object<'py> {
    let source = source.view();
    array(py, || engine.live()?.layers(source.input(&None)?))
}

#[pyfunction]
pub fn integrals<'py>(
    py: Python<'py>,
    engine: &Engine,
    source: Source<'py>,
    term: Named<Term>,
) -> Object<'py> {
    let source = source.view();
    array(py, || Ok(engine.live()?.integrals(source.input(&None)?, term.0)?.into_array()))
}

#[pyfunction]
pub fn describe<'py>(
    py: Python<'py>,
    engine: &Engine,
    source: Source<'py>,
    grid: (usize, usize),
    wanted: Wanted,
    out: Option<Bound<'py, PyArray3<f32>>>,
) -> Object<'py> {
    let (source, grid) = (source.view(), wanted.grid(grid));
    let Some(out) = out else {
        return array(py, || engine.live()?.describe(source.input(&wanted.scaling)?, &grid));
    };
    let mut borrowed = out
        .try_readwrite()
        .map_err(|_| Error::Invalid("`out` is in use, as an input or by another call".into()))
        .map_err(raise)?;
    let view = borrowed.as_array_mut();
    run(py, || engine.live()?.describe_into(source.input(&wanted.scaling)?, &grid, view))?;
    Ok(out.into_any())
}

#[pyfunction]
pub fn describe_regions<'py>(
    py: Python<'py>,
    engine: &Engine,
    source: Source<'py>,
    regions: PyReadonlyArray2<'py, usize>,
    wanted: Wanted,
) -> Object<'py> {
    let (source, rows) = (source.view(), regions.as_array());
    array(py, || {
        brownian::limits::check_regions(rows.nrows())?;
        let mut list = allocate_vec(rows.nrows())?;
        list.extend(rows.outer_iter().map(|row| Region::new(row[0], row[1], row[2], row[3])));
        let regions = Regions::new(&list).descriptor(wanted.descriptor).means(wanted.means);
        engine.live()?.describe_regions(source.input(&wanted.scaling)?, &regions)
    })
}

#[pyfunction]
pub fn describe_batch<'py>(
    py: Python<'py>,
    engine: &Engine,
    crops: Vec<Source<'py>>,
    grid: (usize, usize),
    wanted: Wanted,
) -> Object<'py> {
    let crops = views(&crops);
    array(py, || {
        engine.live()?.describe_batch(inputs(&crops, &wanted.scaling)?, &wanted.grid(grid))
    })
}

#[pyfunction]
pub fn describe_whole<'py>(
    py: Python<'py>,
    engine: &Engine,
    crops: Vec<Source<'py>>,
    wanted: Wanted,
) -> Object<'py> {
    let crops = views(&crops);
    array(py, || engine.live()?.describe_whole(inputs(&crops, &wanted.scaling)?, wanted.descriptor))
}

#[pyfunction]
pub fn fit_scaling<'py>(
    py: Python<'py>,
    engine: &Engine,
    sources: Vec<Source<'py>>,
    scale: Named<Scale>,
) -> Object<'py> {
    let sources = views(&sources);
    array(py, || {
        let scaling = engine.live()?.fit_scaling(inputs(&sources, &None)?, scale.0)?;
        Ok(Array2::from(Vec::from_iter(scaling.bands().iter().map(|&band| <[f64; 2]>::from(band)))))
    })
}

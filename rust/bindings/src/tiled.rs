//! The tiled network.

use gramfield_core::tiled::{self, FineTuning, Images, Labelled, Layer, Pretraining};
use numpy::{PyArray4, PyArray6, PyReadonlyArray4, ToPyArray};
use pyo3::prelude::*;

use crate::arrays::{read, write};
use crate::call::{checked, run};

enum Pixels<'py> {
    U8(PyReadonlyArray4<'py, u8>),
    F32(PyReadonlyArray4<'py, f32>),
    F64(PyReadonlyArray4<'py, f64>),
}

impl<'py> FromPyObject<'_, 'py> for Pixels<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(match (object.cast::<PyArray4<f32>>(), object.cast::<PyArray4<u8>>()) {
            (Ok(array), _) => Pixels::F32(read(&array)?),
            (_, Ok(array)) => Pixels::U8(read(&array)?),
            _ => Pixels::F64(read(&*object.cast::<PyArray4<f64>>()?)?),
        })
    }
}

impl Pixels<'_> {
    fn images(&self) -> Images<'_> {
        match self {
            Pixels::U8(array) => Images::U8(array.as_array()),
            Pixels::F32(array) => Images::F32(array.as_array()),
            Pixels::F64(array) => Images::F64(array.as_array()),
        }
    }
}

#[pyclass(module = "gramfield._core")]
pub struct Network(tiled::Network);

#[pymethods]
impl Network {
    #[new]
    #[pyo3(signature = (weights, *, orthonormalise = false))]
    fn new(weights: Vec<Bound<PyArray6<f32>>>, orthonormalise: bool) -> PyResult<Self> {
        let make = if orthonormalise { Layer::orthonormal } else { Layer::new };
        let layers = weights.iter().map(|layer| checked(make(read(layer)?.as_array().to_owned())));
        checked(tiled::Network::new(layers.collect::<PyResult<_>>()?)).map(Self)
    }

    #[getter]
    fn weights<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyArray6<f32>>> {
        self.0.layers().iter().map(|layer| layer.weights().to_pyarray(py)).collect()
    }

    fn output_shape(&self, images: Pixels) -> PyResult<(usize, usize)> {
        checked(self.0.output_shape(images.images()))
    }

    fn transform(
        &self,
        py: Python,
        images: Pixels,
        out: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let (images, mut out) = (images.images(), write(out)?);
        let out = out.as_slice_mut()?;
        run(py, threads, |workers| self.0.transform(images, out, workers))
    }

    fn objective<'py>(
        &self,
        py: Python<'py>,
        images: Pixels,
        threads: Option<usize>,
    ) -> PyResult<(f64, Bound<'py, PyArray6<f64>>)> {
        let images = images.images();
        let (value, gradient) = run(py, threads, |workers| self.0.objective(images, workers))?;
        Ok((value, gradient.to_pyarray(py)))
    }

    fn pretrain(
        &mut self,
        py: Python,
        images: Pixels,
        max_iter: usize,
        tol: f64,
        threads: Option<usize>,
    ) -> PyResult<Vec<Vec<f64>>> {
        let images = images.images();
        run(py, threads, |workers| self.0.pretrain(images, Pretraining { max_iter, tol }, workers))
    }

    fn fine_tune(
        &mut self,
        py: Python,
        images: Pixels,
        labels: Vec<usize>,
        split: (Vec<usize>, Vec<usize>),
        max_epochs: usize,
        threads: Option<usize>,
    ) -> PyResult<Vec<f64>> {
        let data = Labelled { images: images.images(), labels: &labels };
        let plan = FineTuning { train: &split.0, held_out: &split.1, max_epochs };
        run(py, threads, |workers| self.0.fine_tune(data, plan, workers))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Network>()?;
    Ok(())
}

//! The tiled network.

use gramfield_core::tiled::{self, FineTuning, Images, Labelled, Layer, Pretraining};
use numpy::{IntoPyArray, PyArray4, PyArray6, PyReadonlyArray4};
use pyo3::prelude::*;

use crate::arrays::{read, read_flat, write};
use crate::call::{checked, guarded, run};

/// Images of any type that the core reads without a copy.
enum Pixels<'py> {
    U8(PyReadonlyArray4<'py, u8>),
    F32(PyReadonlyArray4<'py, f32>),
    F64(PyReadonlyArray4<'py, f64>),
}

impl<'py> FromPyObject<'_, 'py> for Pixels<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(array) = object.cast::<PyArray4<f32>>() {
            read(&array).map(Self::F32)
        } else if let Ok(array) = object.cast::<PyArray4<u8>>() {
            read(&array).map(Self::U8)
        } else {
            read(&*object.cast::<PyArray4<f64>>()?).map(Self::F64)
        }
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
        let make_layer = if orthonormalise { Layer::orthonormal } else { Layer::new };
        let mut layers = Vec::new();
        for layer in &weights {
            let layer = read(layer)?;
            layers.push(guarded(|| make_layer(layer.as_array()))?);
        }
        checked(tiled::Network::new(layers)).map(Self)
    }

    #[getter]
    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyArray6<f32>>>> {
        let layers = self.0.layers().iter();
        layers.map(|layer| Ok(checked(layer.to_weights())?.into_pyarray(py))).collect()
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
        let images = images.images();
        let mut out = write(out)?;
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
        Ok((value, gradient.into_pyarray(py)))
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
        labels: &Bound<PyAny>,
        split: (Bound<PyAny>, Bound<PyAny>),
        max_epochs: usize,
        threads: Option<usize>,
    ) -> PyResult<Vec<f64>> {
        let labels = read_flat(labels)?;
        let train = read_flat(&split.0)?;
        let held_out = read_flat(&split.1)?;
        let data = Labelled { images: images.images(), labels: labels.as_slice()? };
        let tuning =
            FineTuning { train: train.as_slice()?, held_out: held_out.as_slice()?, max_epochs };
        run(py, threads, |workers| self.0.fine_tune(data, tuning, workers))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Network>()?;
    Ok(())
}

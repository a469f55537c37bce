//! The paper's tiled convolutional network: its layers, TICA pretraining and fine-tuning.
//!
//! Images go through in packs of eight, one in each vector lane. Every step is then plain
//! vector arithmetic whatever the sizes, and memory does not grow with the number of images.

mod activations;
mod adam;
mod convolution;
mod filter_group;
mod fine_tuning;
mod images;
mod layer;
mod maps;
mod network;
mod pooling;
mod softmax;
mod tica;

pub use fine_tuning::FineTuning;
pub use images::{Images, Labelled};
pub use layer::Layer;
pub use network::Network;
pub use tica::Pretraining;

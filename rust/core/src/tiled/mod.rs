//! The paper's tiled convolutional network: its layers, TICA pretraining and fine-tuning.
//!
//! Images go through in blocks of eight, one in each vector lane. Every step is then plain
//! vector arithmetic whatever the sizes, and memory does not grow with the number of images.

mod convolution;
mod finetune;
mod images;
mod layer;
mod maps;
mod network;
mod tica;

pub use finetune::{FineTuning, Labelled};
pub use images::Images;
pub use layer::Layer;
pub use network::Network;
pub use tica::Pretraining;

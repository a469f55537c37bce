//! A linear SVM with the squared hinge loss, one class against the rest.
//!
//! It solves for rising values of C, each from the solution of the one before, and it shares one
//! Gram matrix between every fold, class and value. That is what makes the paper's search cheap.

mod binary;
mod direct;
mod kernel;
mod line_search;
mod problem;
mod products;
mod ridge;

pub use kernel::Examples;
pub use problem::{Folds, Problem};

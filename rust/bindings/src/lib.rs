//! `gramfield._core`: names the arguments, releases the GIL and calls the core.

mod arrays;
mod call;
mod features;
mod fields;
mod learning;
mod pictures;
mod stream;
mod text;

use pyo3::prelude::*;

/// The bytes that this process could still use without being killed, if the system says.
#[pyfunction]
fn available_memory() -> Option<u64> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let machine = system.available_memory() + system.free_swap();
    let container =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    (machine > 0).then(|| machine.min(container.unwrap_or(u64::MAX)))
}

/// The name of the vector instructions in use.
#[pyfunction]
fn simd_level() -> String {
    gramfield_core::simd_level()
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::features::FilterBank;
    #[pymodule_export]
    use super::fields::{Encoder, hilbert_indices, invert_gasf, paa, pooled_limits};
    #[pymodule_export]
    use super::learning::{Network, Svm, add_gram, centre, mix, project};
    #[pymodule_export]
    use super::pictures::write_pngs;
    #[pymodule_export]
    use super::stream::Stream;
    #[pymodule_export]
    use super::text::{Dialect, find_lines, line_texts};
    #[pymodule_export]
    use super::{available_memory, simd_level};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_ORDER: u8 = gramfield_core::series::MAX_ORDER;
    #[pymodule_export]
    const MAX_SIDE: usize = gramfield_core::fields::MAX_SIDE;
    #[pymodule_export]
    const MAX_WINDOW: usize = gramfield_core::stream::MAX_WINDOW;
}

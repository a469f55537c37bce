//! What the machine and this process can do.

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

/// The number of threads that a call uses unless told otherwise.
#[pyfunction]
fn cores() -> usize {
    gramfield_core::Workers::default_threads()
}

/// The name of the vector instructions in use.
#[pyfunction]
fn simd_level() -> String {
    gramfield_core::simd_level()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(available_memory, module)?)?;
    module.add_function(wrap_pyfunction!(cores, module)?)?;
    module.add_function(wrap_pyfunction!(simd_level, module)?)?;
    Ok(())
}

//! What the machine and this process can do.

use pyo3::prelude::*;

use crate::arrays::load_numpy;

/// The bytes of memory and swap that this process could still use, if the system says.
#[pyfunction]
fn available_memory() -> Option<u64> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let mut memory = system.available_memory();
    if memory == 0 {
        return None;
    }
    if let Some(container) = system.cgroup_limits() {
        // Its `free_memory` leaves out cached files, which the kernel would give back.
        memory = memory.min(container.total_memory.saturating_sub(container.rss));
    }
    Some(memory + system.free_swap())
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
    load_numpy(module.py())?;
    // Choosing the level takes a lock, which a child forked at that moment would wait on for ever.
    gramfield_core::simd_level();
    module.add_function(wrap_pyfunction!(available_memory, module)?)?;
    module.add_function(wrap_pyfunction!(cores, module)?)?;
    module.add_function(wrap_pyfunction!(simd_level, module)?)?;
    Ok(())
}

//! What the machine and this process can do.

use gramfield_core::workers::reserve;
use pyo3::prelude::*;

use crate::arrays::load_numpy;
use crate::call::checked;

#[global_allocator]
static ALLOCATOR: reserve::Allocator = reserve::Allocator;

/// The bytes of memory and of swap that the machine has free. Zero means that it does not say.
#[pyfunction]
fn free_memory() -> (u64, u64) {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    (system.available_memory(), system.free_swap())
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
    checked(reserve::check())?;
    // Choosing the level takes a lock, which a child forked at that moment would wait on for ever.
    gramfield_core::simd_level();
    module.add_function(wrap_pyfunction!(free_memory, module)?)?;
    module.add_function(wrap_pyfunction!(cores, module)?)?;
    module.add_function(wrap_pyfunction!(simd_level, module)?)?;
    Ok(())
}

//! The helper threads of this process, which all callers share.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::memory;

/// Rust's default, spelt out so that the memory that a thread needs is known.
const STACK_BYTES: usize = 2 << 20;

/// What a starting thread allocates beside its stack, with a wide margin.
const START_BYTES: usize = 1 << 20;

pub(super) struct Threads {
    process: u32,
    /// The cores that the process may use, and how many of them a call uses by default.
    pub cores: usize,
    pub default_count: usize,
    /// One thread for each core but the caller's, started when they are first needed.
    helpers: OnceLock<ThreadPool>,
    idle_helpers: AtomicUsize,
}

impl Threads {
    /// The threads of this process. A forked child inherits its parent's record of them without
    /// the threads, and perhaps with a lock held, so it makes its own and takes no lock to do so.
    pub fn current() -> &'static Threads {
        static CURRENT: AtomicPtr<Threads> = AtomicPtr::new(std::ptr::null_mut());
        // SAFETY: the pointer is null or comes from `Box::leak` below, and is never freed.
        let known = unsafe { CURRENT.load(Ordering::Acquire).as_ref() };
        if let Some(threads) = known.filter(|threads| threads.process == std::process::id()) {
            return threads;
        }
        let threads: &'static Threads = Box::leak(Box::new(Threads::new()));
        CURRENT.store(std::ptr::from_ref(threads).cast_mut(), Ordering::Release);
        threads
    }

    fn new() -> Threads {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // joblib and Dask share the cores between their workers through this variable.
        let share = std::env::var("OMP_NUM_THREADS").ok().and_then(|text| text.parse().ok());
        Threads {
            process: std::process::id(),
            cores,
            default_count: share.unwrap_or(cores).clamp(1, cores),
            helpers: OnceLock::new(),
            idle_helpers: AtomicUsize::new(cores - 1),
        }
    }

    /// Claims up to `wanted` helpers. It takes only idle ones, so that no caller waits for another
    /// caller's work, and none while the system refuses threads.
    pub fn claim(&self, wanted: usize) -> Option<Claim<'_>> {
        let pool = self.helpers()?;
        let take = |idle: usize| (idle > 0).then(|| idle.saturating_sub(wanted));
        let idle =
            self.idle_helpers.fetch_update(Ordering::AcqRel, Ordering::Acquire, take).ok()?;
        Some(Claim { pool, count: idle.min(wanted), idle_helpers: &self.idle_helpers })
    }

    fn helpers(&self) -> Option<&ThreadPool> {
        if let Some(pool) = self.helpers.get() {
            return Some(pool);
        }
        let pool = start_pool(self.cores - 1)?;
        Some(self.helpers.get_or_init(|| pool))
    }
}

/// The C library ends the process if a new thread cannot allocate its thread-local variables. So
/// this makes sure that there is room, and waits for every thread before the room can be taken.
fn start_pool(count: usize) -> Option<ThreadPool> {
    let room = memory::with_capacity::<u8>(count * (STACK_BYTES + START_BYTES)).ok()?;
    // Without `black_box`, the compiler would remove an allocation that is never used.
    drop(std::hint::black_box(room));
    let pool = ThreadPoolBuilder::new().num_threads(count).stack_size(STACK_BYTES).build().ok()?;
    pool.broadcast(|_| ());
    Some(pool)
}

/// Helpers that work for one call. They count as idle again when this is dropped.
pub(super) struct Claim<'a> {
    pub pool: &'a ThreadPool,
    pub count: usize,
    idle_helpers: &'a AtomicUsize,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.idle_helpers.fetch_add(self.count, Ordering::AcqRel);
    }
}

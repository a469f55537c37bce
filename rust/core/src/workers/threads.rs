//! The helper threads of this process, which all callers share, and how one call keeps track of
//! its tasks and its helpers.

use std::iter::Enumerate;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

pub(super) struct Threads {
    process: u32,
    /// The cores that the process may use, and how many of them a call uses by default.
    pub cores: usize,
    pub default_count: usize,
    /// One thread for each core but the caller's, started when they are first needed.
    pool: OnceLock<ThreadPool>,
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
            pool: OnceLock::new(),
            idle_helpers: AtomicUsize::new(cores - 1),
        }
    }

    /// Borrows up to `wanted` helpers. It takes only idle ones, so that no caller waits for another
    /// caller's work, and none while the system refuses to start threads.
    pub fn borrow_helpers(&self, wanted: usize) -> Option<Helpers<'_>> {
        let pool = self.pool()?;
        let take = |idle: usize| (idle > 0).then(|| idle.saturating_sub(wanted));
        let idle =
            self.idle_helpers.fetch_update(Ordering::AcqRel, Ordering::Acquire, take).ok()?;
        Some(Helpers { pool, count: idle.min(wanted), idle_helpers: &self.idle_helpers })
    }

    fn pool(&self) -> Option<&ThreadPool> {
        if let Some(pool) = self.pool.get() {
            return Some(pool);
        }
        let pool = ThreadPoolBuilder::new().num_threads(self.cores - 1).build().ok()?;
        Some(self.pool.get_or_init(|| pool))
    }
}

/// Threads that work for one call. They count as idle again when this is dropped.
pub(super) struct Helpers<'a> {
    pub pool: &'a ThreadPool,
    pub count: usize,
    idle_helpers: &'a AtomicUsize,
}

impl Drop for Helpers<'_> {
    fn drop(&mut self) {
        self.idle_helpers.fetch_add(self.count, Ordering::AcqRel);
    }
}

/// Counts the helpers that are still working, so that their caller can wait for a limited time.
///
/// A channel's `recv_timeout` would park the caller. On macOS a parked thread uses a semaphore that
/// a forked child does not inherit, so the child would crash. A `Condvar` has no such state.
#[derive(Default)]
pub(super) struct Countdown {
    count: Mutex<usize>,
    changed: Condvar,
}

/// Takes one off a [`Countdown`] when it is dropped, which a panic does too.
pub(super) struct Ticket<'a>(&'a Countdown);

impl Countdown {
    pub fn add(&self) -> Ticket<'_> {
        *lock(&self.count) += 1;
        Ticket(self)
    }

    pub fn reaches_zero_within(&self, limit: Duration) -> bool {
        let waited = self.changed.wait_timeout_while(lock(&self.count), limit, |count| *count > 0);
        let (count, _) = waited.unwrap_or_else(PoisonError::into_inner);
        *count == 0
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        *lock(&self.0.count) -= 1;
        self.0.changed.notify_one();
    }
}

/// The tasks of one call, which its threads take in order.
pub(super) struct Queue<Tasks>(Mutex<Progress<Tasks>>);

struct Progress<Tasks> {
    remaining: Enumerate<Tasks>,
    /// The earliest task that has failed, and its error.
    failure: Option<(usize, Error)>,
}

impl<Tasks: Iterator> Queue<Tasks> {
    pub fn new(tasks: Tasks) -> Self {
        Queue(Mutex::new(Progress { remaining: tasks.enumerate(), failure: None }))
    }

    /// Runs `work` on one task after another, until none is left or any has failed.
    pub fn drain(&self, mut work: impl FnMut(Tasks::Item) -> Result<()>) {
        while let Some((index, task)) = self.next() {
            if let Err(error) = work(task) {
                self.fail(index, error);
            }
        }
    }

    /// Of several failures, the one that a single thread would have met first.
    pub fn outcome(&self) -> Result<()> {
        match lock(&self.0).failure.take() {
            Some((_, error)) => Err(error),
            None => Ok(()),
        }
    }

    fn next(&self) -> Option<(usize, Tasks::Item)> {
        let mut progress = lock(&self.0);
        if progress.failure.is_some() { None } else { progress.remaining.next() }
    }

    fn fail(&self, index: usize, error: Error) {
        let failure = &mut lock(&self.0).failure;
        if failure.as_ref().is_none_or(|(earliest, _)| index < *earliest) {
            *failure = Some((index, error));
        }
    }
}

/// A panic on another thread reaches the caller by itself, so it need not be raised here too.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! Threads that survive `fork`, share the cores between callers and can be interrupted.

pub mod memory;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Less work than this, in nanoseconds, is finished before another thread has woken up.
const WORTH_SHARING: usize = 150_000;

/// The length of a task in nanoseconds: enough to hide the queue, and little enough to balance.
pub(crate) const TASK: usize = 100_000;

struct Pool {
    process: u32,
    helpers: Option<rayon::ThreadPool>,
    idle: AtomicUsize,
    cores: usize,
    default_threads: usize,
}

impl Pool {
    /// The pool of this process. A forked child inherits its parent's pool without the threads,
    /// and perhaps with a lock held, so it starts its own and takes no lock to do so.
    fn current() -> &'static Pool {
        static POOL: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());
        // SAFETY: the pointer is null or comes from `Box::leak` below, and is never freed.
        match unsafe { POOL.load(Ordering::Acquire).as_ref() } {
            Some(pool) if pool.process == std::process::id() => pool,
            _ => {
                let pool: &'static Pool = Box::leak(Box::new(Pool::start()));
                POOL.store(std::ptr::from_ref(pool).cast_mut(), Ordering::Release);
                pool
            }
        }
    }

    fn start() -> Pool {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // joblib and Dask share the cores between their workers through this variable.
        let share = std::env::var("OMP_NUM_THREADS").ok().and_then(|text| text.parse().ok());
        // Where the system refuses threads, the caller does all the work.
        let helpers = (cores > 1)
            .then(|| rayon::ThreadPoolBuilder::new().num_threads(cores - 1).build().ok())
            .flatten();
        Pool {
            process: std::process::id(),
            idle: AtomicUsize::new(helpers.as_ref().map_or(0, |pool| pool.current_num_threads())),
            helpers,
            cores,
            default_threads: share.unwrap_or(cores).clamp(1, cores),
        }
    }

    /// Takes only idle helpers, so that no caller waits for another caller's work.
    fn hire(&self, wanted: usize) -> Hired<'_> {
        let take = |idle: usize| Some(idle.saturating_sub(wanted));
        let idle = self.idle.fetch_update(Ordering::AcqRel, Ordering::Acquire, take);
        Hired { pool: self, count: idle.unwrap_or(0).min(wanted) }
    }
}

struct Hired<'a> {
    pool: &'a Pool,
    count: usize,
}

impl Drop for Hired<'_> {
    fn drop(&mut self) {
        self.pool.idle.fetch_add(self.count, Ordering::AcqRel);
    }
}

/// How a call may use the machine. The default uses every core and is never interrupted.
///
/// Results never depend on the number of threads.
#[derive(Default)]
pub struct Workers<'a> {
    threads: Option<usize>,
    should_stop: Option<&'a dyn Fn() -> bool>,
    last_poll: Cell<Option<Instant>>,
}

/// Lets a long task notice that the caller wants to stop.
pub(crate) struct Cancellation<'a> {
    stopped: &'a AtomicBool,
    caller: Option<&'a Workers<'a>>,
}

impl Cancellation<'_> {
    /// For work that is too short to be worth interrupting.
    pub fn unchecked() -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Cancellation { stopped: &NEVER, caller: None }
    }

    /// Runs `work` on the parts of one task, with any threads that the call leaves idle.
    pub fn share<Part: Send>(
        &self,
        nanoseconds: usize,
        mut parts: impl Iterator<Item = Part> + Send,
        work: impl Fn(Part) + Sync,
    ) -> Result<()> {
        let work = |part| {
            work(part);
            Ok(())
        };
        match self.caller.filter(|_| nanoseconds >= WORTH_SHARING) {
            Some(workers) => workers.run(nanoseconds, parts, |(), part, _| work(part)),
            None => parts.try_for_each(work),
        }
    }

    pub fn check(&self) -> Result<()> {
        if self.caller.is_some_and(Workers::poll) {
            self.stopped.store(true, Ordering::Relaxed);
        }
        if self.stopped.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}

impl<'a> Workers<'a> {
    /// Uses at most `threads` threads; `None` means the cores that this process may use.
    pub fn new(threads: Option<usize>) -> Self {
        Self { threads, ..Self::default() }
    }

    /// The number of threads that a call uses unless told otherwise.
    pub fn default_threads() -> usize {
        Pool::current().default_threads
    }

    /// Asks `should_stop`, on the calling thread and some twenty times a second, whether to
    /// give up with [`Error::Interrupted`].
    pub fn interruptible(self, should_stop: &'a dyn Fn() -> bool) -> Self {
        Self { should_stop: Some(should_stop), ..self }
    }

    /// The threads worth using for about `nanoseconds` of work.
    pub(crate) fn threads_for(&self, nanoseconds: usize) -> usize {
        if nanoseconds < WORTH_SHARING || self.threads == Some(1) {
            return 1;
        }
        let pool = Pool::current();
        let allowed = self.threads.map_or(pool.default_threads, |n| n.clamp(1, pool.cores));
        allowed.min(2 * (nanoseconds / WORTH_SHARING))
    }

    fn poll(&self) -> bool {
        let Some(should_stop) = self.should_stop else { return false };
        let now = Instant::now();
        let last = self.last_poll.get();
        let due = last.is_some_and(|last| now - last >= POLL_INTERVAL);
        if due || last.is_none() {
            self.last_poll.set(Some(now));
        }
        due && should_stop()
    }

    /// Runs `work` on the calling thread.
    pub(crate) fn alone<T>(&self, work: impl FnOnce(&Cancellation) -> Result<T>) -> Result<T> {
        work(&Cancellation { stopped: &AtomicBool::new(false), caller: Some(self) })
    }

    /// Runs `work` on every task, about `nanoseconds` in all, with one `State` a thread.
    /// Of several failures it returns the one that a single thread would meet first.
    pub(crate) fn run<Task: Send, State: Default>(
        &self,
        nanoseconds: usize,
        tasks: impl Iterator<Item = Task> + Send,
        work: impl Fn(&mut State, Task, &Cancellation) -> Result<()> + Sync,
    ) -> Result<()> {
        let most_tasks = tasks.size_hint().1.unwrap_or(usize::MAX);
        let helpers = self.threads_for(nanoseconds).min(most_tasks).saturating_sub(1);
        let queue = Mutex::new((tasks.enumerate(), None::<(usize, Error)>));
        let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let stopped = AtomicBool::new(false);
        let drain = |caller: Option<&Workers>| {
            let cancellation = Cancellation { stopped: &stopped, caller };
            let mut state = State::default();
            let next = || match &mut *lock() {
                (tasks, None) => tasks.next(),
                (_, Some(_)) => None,
            };
            while let Some((index, task)) = next() {
                if let Err(error) =
                    cancellation.check().and_then(|()| work(&mut state, task, &cancellation))
                {
                    let failure = &mut lock().1;
                    if failure.as_ref().is_none_or(|(first, _)| index < *first) {
                        *failure = Some((index, error));
                    }
                }
            }
        };

        let hired = (helpers > 0).then(|| Pool::current().hire(helpers));
        match hired.as_ref().and_then(|hired| Some((hired.pool.helpers.as_ref()?, hired.count))) {
            None => drain(Some(self)),
            Some((pool, count)) => pool.in_place_scope(|scope| {
                let (working, all_done) = mpsc::channel::<()>();
                for working in vec![working; count] {
                    scope.spawn(|_| {
                        drain(None);
                        drop(working);
                    });
                }
                drain(Some(self));
                while all_done.recv_timeout(POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                    stopped.fetch_or(self.poll(), Ordering::Relaxed);
                }
            }),
        }
        if stopped.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        lock().1.take().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Fills `out`, `width` values an item, at about `nanoseconds` an item.
    pub(crate) fn fill_rows<T: Send, State: Default>(
        &self,
        out: &mut [T],
        width: usize,
        nanoseconds: usize,
        work: impl Fn(&mut State, usize, &mut [T], &Cancellation) -> Result<()> + Sync,
    ) -> Result<()> {
        let total = nanoseconds.saturating_mul(out.len() / width);
        // Long tasks keep two threads from waiting for the same fresh huge page.
        let task = (total / 24).clamp(TASK, 50 * TASK);
        let rows = task.div_ceil(nanoseconds.max(1));
        self.run(
            total,
            out.chunks_mut(rows * width).enumerate(),
            |state, (task, out), cancellation| {
                (task * rows..)
                    .zip(out.chunks_exact_mut(width))
                    .try_for_each(|(index, row)| work(state, index, row, cancellation))
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_failure_wins() {
        let result = Workers::default().run(usize::MAX, 0..1000, |(), task, _| match task {
            0..10 => Ok(()),
            _ => Err(Error::Invalid(task.to_string())),
        });
        assert_eq!(result, Err(Error::Invalid("10".into())));
    }

    #[test]
    fn an_interrupt_reaches_every_thread() {
        let workers = Workers::default().interruptible(&|| true);
        let result = workers.run(usize::MAX, 0..4, |(), _, cancellation| {
            loop {
                cancellation.check()?;
            }
        });
        assert_eq!(result, Err(Error::Interrupted));
    }
}

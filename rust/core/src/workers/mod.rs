//! How a call uses the machine: threads that survive `fork`, share the cores between callers and
//! can be interrupted, and large buffers that can fail without ending the process.

pub mod memory;
mod threads;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use threads::{Countdown, Helpers, Queue, Threads};

use crate::{Error, Result};

/// How often a call asks whether to stop: soon enough for Ctrl-C to feel immediate.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Less work than this, in nanoseconds, is finished before another thread has woken up.
const WORTH_SHARING: usize = 150_000;

/// The length of a task in nanoseconds: enough to hide the queue, and little enough to balance.
pub(crate) const TASK: usize = 100_000;

/// Long work on rows is cut into about this many tasks, of at most this length. With short tasks,
/// two threads would often write to the same new huge page, and both wait while it is cleared.
const ROW_TASKS: usize = 24;
const LONGEST_ROW_TASK: usize = 50 * TASK;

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

    /// Fails if the caller wants to stop.
    pub fn check(&self) -> Result<()> {
        if self.caller.is_some_and(Workers::poll) {
            self.stopped.store(true, Ordering::Relaxed);
        }
        if self.stopped.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        Ok(())
    }
}

impl<'a> Workers<'a> {
    /// Uses at most `threads` threads; `None` means the cores that this process may use.
    pub fn new(threads: Option<usize>) -> Self {
        Self { threads, ..Self::default() }
    }

    /// The number of threads that a call uses unless told otherwise.
    pub fn default_threads() -> usize {
        Threads::current().default_count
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
        let threads = Threads::current();
        let allowed = self.threads.map_or(threads.default_count, |n| n.clamp(1, threads.cores));
        // Each thread gets at least half of what is worth sharing.
        allowed.min(2 * (nanoseconds / WORTH_SHARING))
    }

    /// Whether the caller wants to stop. The first poll only starts the clock.
    fn poll(&self) -> bool {
        let Some(should_stop) = self.should_stop else { return false };
        let now = Instant::now();
        let Some(last_poll) = self.last_poll.get() else {
            self.last_poll.set(Some(now));
            return false;
        };
        if now - last_poll < POLL_INTERVAL {
            return false;
        }
        self.last_poll.set(Some(now));
        should_stop()
    }

    /// Runs `work` on the calling thread.
    pub(crate) fn alone<T>(&self, work: impl FnOnce(&Cancellation) -> Result<T>) -> Result<T> {
        work(&Cancellation { stopped: &AtomicBool::new(false), caller: Some(self) })
    }

    /// Runs `work` on every task, about `nanoseconds` in all, with one `State` per thread.
    /// Of several failures it returns the one that a single thread would meet first.
    pub(crate) fn run<Task: Send, State: Default>(
        &self,
        nanoseconds: usize,
        tasks: impl Iterator<Item = Task> + Send,
        work: impl Fn(&mut State, Task, &Cancellation) -> Result<()> + Sync,
    ) -> Result<()> {
        let most_tasks = tasks.size_hint().1.unwrap_or(usize::MAX);
        let wanted = self.threads_for(nanoseconds).min(most_tasks).saturating_sub(1);
        let queue = Queue::new(tasks);
        let stopped = AtomicBool::new(false);
        let drain = |caller: Option<&Workers>| {
            let cancellation = Cancellation { stopped: &stopped, caller };
            let mut state = State::default();
            queue.drain(|task| {
                cancellation.check()?;
                work(&mut state, task, &cancellation)
            });
        };
        let helpers = if wanted > 0 { Threads::current().borrow_helpers(wanted) } else { None };
        match helpers {
            Some(helpers) => self.drain_with_helpers(&helpers, &drain, &stopped),
            None => drain(Some(self)),
        }
        if stopped.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        queue.outcome()
    }

    /// Runs `drain` here and on each helper, and goes on polling until the helpers have finished.
    fn drain_with_helpers(
        &self,
        helpers: &Helpers,
        drain: &(dyn Fn(Option<&Workers>) + Sync),
        stopped: &AtomicBool,
    ) {
        let working = Countdown::default();
        helpers.pool.in_place_scope(|scope| {
            for _ in 0..helpers.count {
                let ticket = working.add();
                scope.spawn(|_| {
                    drain(None);
                    drop(ticket);
                });
            }
            drain(Some(self));
            while !working.reaches_zero_within(POLL_INTERVAL) {
                stopped.fetch_or(self.poll(), Ordering::Relaxed);
            }
        });
    }

    /// Fills `out`, `width` values per item, at about `nanoseconds` per item.
    pub(crate) fn fill_rows<T: Send, State: Default>(
        &self,
        out: &mut [T],
        width: usize,
        nanoseconds: usize,
        work: impl Fn(&mut State, usize, &mut [T], &Cancellation) -> Result<()> + Sync,
    ) -> Result<()> {
        let total = nanoseconds.saturating_mul(out.len() / width);
        let task_length = (total / ROW_TASKS).clamp(TASK, LONGEST_ROW_TASK);
        let rows_per_task = task_length.div_ceil(nanoseconds.max(1));
        let tasks = out.chunks_mut(rows_per_task * width).enumerate();
        self.run(total, tasks, |state, (task, rows), cancellation| {
            for (offset, row) in rows.chunks_exact_mut(width).enumerate() {
                work(state, task * rows_per_task + offset, row, cancellation)?;
            }
            Ok(())
        })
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

    #[test]
    fn a_panic_reaches_the_caller_and_the_threads_still_work() {
        let run_until = |last_good: usize| {
            Workers::default().run(usize::MAX, 0..100, |(), task, _| {
                assert!(task <= last_good);
                Ok(())
            })
        };
        assert!(std::panic::catch_unwind(|| run_until(10)).is_err());
        assert_eq!(run_until(100), Ok(()));
    }
}

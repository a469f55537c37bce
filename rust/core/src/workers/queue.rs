//! The tasks of one call, which its threads take in order.

use std::iter::Enumerate;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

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
        match self.lock().failure.take() {
            Some((_, error)) => Err(error),
            None => Ok(()),
        }
    }

    fn next(&self) -> Option<(usize, Tasks::Item)> {
        let mut progress = self.lock();
        if progress.failure.is_some() { None } else { progress.remaining.next() }
    }

    fn fail(&self, index: usize, error: Error) {
        let failure = &mut self.lock().failure;
        if failure.as_ref().is_none_or(|(earliest, _)| index < *earliest) {
            *failure = Some((index, error));
        }
    }

    /// A panic on another thread reaches the caller by itself, so it need not be raised here too.
    fn lock(&self) -> MutexGuard<'_, Progress<Tasks>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

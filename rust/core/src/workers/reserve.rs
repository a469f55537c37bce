//! A reserve of memory for the allocations that cannot report a failure.
//!
//! Rust ends the process when an ordinary allocation fails. The large ones go through
//! [`super::memory`], but small ones are everywhere, in other crates too. When the system refuses
//! one, [`Allocator`] hands back a piece of the reserve and asks again. The work then stops at its
//! next [`check`], unless the piece can be replaced.
//!
//! The reserve is never written to, so it takes address space and no physical memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use crate::{Error, Result};

/// One piece, and so the largest allocation that is rescued. The largest that other crates make
/// for us is the 1 MB or so into which a matrix product packs its operands.
const PIECE: Layout = Layout::new::<[u8; 4 << 20]>();

/// There are several pieces, for threads that run out at the same moment.
static PIECES: [AtomicPtr<u8>; 4] = [const { AtomicPtr::new(null_mut()) }; 4];

static LACKS_A_PIECE: AtomicBool = AtomicBool::new(true);

/// Fails if the reserve has been drawn on, and cannot be made whole. The first call fills it.
#[inline]
pub fn check() -> Result<()> {
    if LACKS_A_PIECE.load(Ordering::Relaxed) { refill() } else { Ok(()) }
}

#[cold]
fn refill() -> Result<()> {
    LACKS_A_PIECE.store(false, Ordering::SeqCst);
    for slot in PIECES.iter().filter(|slot| slot.load(Ordering::SeqCst).is_null()) {
        // SAFETY: the layout is not empty.
        let piece = unsafe { System.alloc(PIECE) };
        if piece.is_null() {
            LACKS_A_PIECE.store(true, Ordering::SeqCst);
            return Err(Error::OutOfMemory { bytes: PIECE.size() });
        }
        // Another thread may have filled the slot meanwhile.
        replace_piece(slot, piece);
    }
    Ok(())
}

/// Puts `piece`, or null, in a slot. Frees what was there, and returns whether anything was.
fn replace_piece(slot: &AtomicPtr<u8>, piece: *mut u8) -> bool {
    let old = slot.swap(piece, Ordering::SeqCst);
    if !old.is_null() {
        // SAFETY: slots hold only what `refill` allocated, and the swap made this thread its owner.
        unsafe { System.dealloc(old, PIECE) };
    }
    !old.is_null()
}

#[inline(always)]
fn allocate_or_rescue(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if block.is_null() && size <= PIECE.size() { rescue(&allocate) } else { block }
}

#[cold]
fn rescue(allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    for slot in &PIECES {
        if replace_piece(slot, null_mut()) {
            LACKS_A_PIECE.store(true, Ordering::SeqCst);
        }
        let block = allocate();
        if !block.is_null() {
            return block;
        }
    }
    null_mut()
}

/// The system's allocator, backed by the reserve. A program installs it as its global allocator.
pub struct Allocator;

// SAFETY: every block comes from `System` and goes back to it, with the caller's own arguments. A
// failed `realloc` leaves its block as it was, so it may be tried again.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps this method's contract, which is the same.
        allocate_or_rescue(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        allocate_or_rescue(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        allocate_or_rescue(size, || unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}

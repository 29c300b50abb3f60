//! The memory allocator, which makes running out of memory an error like any other.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use mimalloc::MiMalloc;
use signal_hook::consts::SIGABRT;
use signal_hook::low_level;

use crate::status::Status;

const MESSAGE: &[u8] =
    b"error: there is not enough memory. Nothing is lost; give the process more, or run it again with \
    a lower --memory_limit\n";

/// Whether an allocation has failed. Its caller may have coped with that, and then nothing is said.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Loads take and free buffers of some megabytes all the time, for which the system's allocator faults pages in anew.
pub struct Allocator;

/// Rust aborts after a failed allocation. From now on, that prints advice and ends with the status of a failure.
#[allow(unsafe_code)]
pub(crate) fn report_failures() {
    let on_abort = || {
        if HAS_FAILED.load(SeqCst) {
            rustix::io::write(std::io::stderr(), MESSAGE).ok();
            low_level::exit(Status::Failed as i32);
        }
    };
    // SAFETY: The handler reads an atomic and makes two system calls. It takes no lock and allocates nothing.
    unsafe { low_level::register(SIGABRT, on_abort) }.ok();
}

fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        HAS_FAILED.store(true, SeqCst);
    }
    memory
}

#[allow(unsafe_code)]
// SAFETY: Every call goes to `MiMalloc` with its arguments unchanged, and returns what that returns.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { MiMalloc.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        checked(unsafe { MiMalloc.realloc(memory, layout, new_size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}

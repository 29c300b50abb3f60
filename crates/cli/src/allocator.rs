//! The memory allocator, which makes running out of memory an error like any other.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use mimalloc::MiMalloc;
use signal_hook::consts::SIGABRT;

use crate::status::Status;

const MESSAGE: &[u8] =
    b"error: there is not enough memory. Nothing is lost; give the process more, or run it again with \
    a lower --memory_limit\n";

/// Whether an allocation has failed, once a command has asked to know.
static HAS_FAILED: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Loads take and free buffers of some megabytes all the time, for which the system's allocator faults pages in anew.
pub struct Allocator;

/// Rust aborts after a failed allocation. From now on, that prints advice and ends with the status of a failure.
pub(crate) fn report_failures() {
    let has_failed = HAS_FAILED.get_or_init(Arc::default).clone();
    signal_hook::flag::register_conditional_shutdown(SIGABRT, Status::Failed as i32, has_failed).ok();
}

fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() && HAS_FAILED.get().is_some_and(|has_failed| !has_failed.swap(true, SeqCst)) {
        // This writes without allocating.
        rustix::io::write(std::io::stderr(), MESSAGE).ok();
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

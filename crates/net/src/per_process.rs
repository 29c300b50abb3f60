//! Statics that a forked process makes anew, because it has none of its parent's threads.

use std::ops::Deref;
use std::sync::OnceLock;

/// Like `LazyLock`, but each process has a value of its own. That of its parent is never used nor dropped.
pub struct PerProcess<T> {
    make: fn() -> T,
    first: OnceLock<Generation<T>>,
}

struct Generation<T> {
    process: u32,
    value: OnceLock<T>,
    /// That of a child, in the child's copy of the memory.
    next: OnceLock<Box<Generation<T>>>,
}

impl<T> PerProcess<T> {
    /// The value is made when a process first uses it.
    pub const fn new(make: fn() -> T) -> Self {
        Self { make, first: OnceLock::new() }
    }
}

impl<T> Deref for PerProcess<T> {
    type Target = T;

    fn deref(&self) -> &T {
        let process = std::process::id();
        let own = || Generation { process, value: OnceLock::new(), next: OnceLock::new() };
        let mut generation = self.first.get_or_init(own);
        while generation.process != process {
            generation = generation.next.get_or_init(|| Box::new(own()));
        }
        generation.value.get_or_init(self.make)
    }
}

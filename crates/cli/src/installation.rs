//! Where this program is, for the workers of a cluster and for the tools that are installed beside it.

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

/// The command of a wheel is a script that runs in Python, so the process's own program is not weather-mv.
pub struct Wheel {
    /// The script.
    pub command: PathBuf,
    /// The extension module, which holds all the code.
    pub module: PathBuf,
}

static WHEEL: OnceLock<Wheel> = OnceLock::new();

impl Wheel {
    /// Says that this process runs the command of a wheel.
    pub fn declare(self) {
        WHEEL.get_or_init(|| self);
    }
}

/// The file that runs this command.
pub fn command() -> io::Result<PathBuf> {
    WHEEL.get().map_or_else(std::env::current_exe, |wheel| Ok(wheel.command.clone()))
}

/// The extension module, if this is the command of a wheel.
pub fn python_module() -> Option<PathBuf> {
    WHEEL.get().map(|wheel| wheel.module.clone())
}

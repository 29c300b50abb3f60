//! The `weather-mv` command: flags in, a load, and a report out.

mod flags;
mod progress;
mod report;
mod text;

use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

use weather_mv::{Error, Summary};

use crate::flags::Flags;
use crate::progress::Progress;

/// Loads take and free buffers of some megabytes all the time, for which the system's allocator faults pages in anew.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const SOME_REJECTED: u8 = 3;

fn main() -> ExitCode {
    match run(&Flags::from_command_line()) {
        Ok(summary) if summary.rejected.is_empty() => ExitCode::SUCCESS,
        Ok(_) => SOME_REJECTED.into(),
        Err(error) => {
            text::tell(&format!("error: {error}"));
            if matches!(error, Error::Usage(_)) { WRONG_USAGE } else { FAILED }.into()
        }
    }
}

fn run(flags: &Flags) -> weather_mv::Result<Summary> {
    let (load, started) = (flags.to_load()?, Instant::now());
    let progress = Progress::new(flags.is_quiet());
    let observer = |event: weather_mv::Event| progress.observe(event);
    if flags.dry_run {
        let preview = load.preview(&observer)?;
        drop(progress);
        // A reader that has seen enough, such as `head`, is no failure.
        let mut out = std::io::stdout().lock();
        report::preview(&preview).iter().try_for_each(|line| writeln!(out, "{}", text::printable(line))).ok();
        return Ok(preview.summary);
    }
    let summary = load.run(&observer)?;
    drop(progress);
    if !flags.is_quiet() {
        report::summary(&summary, &load.output, started.elapsed()).iter().for_each(|line| text::tell(line));
    }
    Ok(summary)
}

//! The `weather-mv` command: flags in, a load, and a report out.

mod flags;
mod log;
mod metrics;
mod progress;
mod rainfall;
mod report;
mod stream;
mod text;

use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use weather_mv::{Error, Notice};

use crate::flags::Flags;
use crate::progress::Progress;

/// Loads take and free buffers of some megabytes all the time, for which the system's allocator faults pages in anew.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const SOME_REJECTED: u8 = 3;

fn main() -> ExitCode {
    allow_many_connections();
    let mut words: Vec<_> = std::env::args_os().map(flags::with_underscores).collect();
    let rejected = match words.get(1).and_then(|word| word.to_str()) {
        Some("stations" | "ensemble" | "map") => rainfall::Command::parse_from(words).run(),
        Some("bq" | "bigquery") => {
            words.remove(1);
            load_grids(&Flags::parse_from(words))
        }
        _ => load_grids(&Flags::parse_from(words)),
    };
    match rejected {
        Ok(rejected) if rejected.is_empty() => ExitCode::SUCCESS,
        Ok(_) => SOME_REJECTED.into(),
        Err(error) => {
            text::tell(&format!("error: {error}"));
            status_of(&error).into()
        }
    }
}

fn status_of(error: &Error) -> u8 {
    if matches!(error, Error::Usage(_)) { WRONG_USAGE } else { FAILED }
}

/// Hundreds of requests can be under way, and some systems start a process with room for fewer.
fn allow_many_connections() {
    const WANTED: u64 = 8192;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(limit.maximum.unwrap_or(WANTED).min(WANTED)), ..limit })
            .ok();
    }
}

/// Returns the files that were rejected.
fn load_grids(flags: &Flags) -> weather_mv::Result<Vec<Notice>> {
    let (load, started) = (flags.to_load()?, Instant::now());
    if let Some(stream) = flags.streaming.to_stream(&load, flags.project()).filter(|_| !flags.dry_run) {
        let log = flags.streaming.log(flags.running.is_quiet());
        // A stream's last words belong in its log, whose format may be JSON.
        let status = flags.streaming.run(&stream, &log).inspect_err(|error| log.failure(error));
        std::process::exit(status.map_or_else(|error| status_of(&error), |()| 0).into());
    }
    let progress = Progress::new(flags.running.is_quiet());
    let observer = |event: weather_mv::Event| progress.observe(event);
    if flags.dry_run {
        let preview = load.preview(&observer)?;
        drop(progress);
        // A reader that has seen enough, such as `head`, is no failure.
        let mut out = std::io::stdout().lock();
        report::preview(&preview, &load.output)
            .iter()
            .try_for_each(|line| writeln!(out, "{}", text::printable(line)))
            .ok();
        return Ok(preview.summary.rejected);
    }
    let summary = load.run(&observer)?;
    drop(progress);
    if !flags.running.is_quiet() {
        report::summary(&summary, &load.output, started.elapsed()).iter().for_each(|line| text::tell(line));
    }
    Ok(summary.rejected)
}

//! The `weather-mv` command: a thin layer over the engine, which does all the work.
//!
//! A command line passes through three folders:
//!
//! - `flags` rewrites the arguments to one spelling, parses them with clap, and turns them into the engine's validated
//!   settings, such as an [`engine::Load`]. It runs nothing and prints nothing.
//! - `commands` has a file for each command. A command hands the settings to the engine, in this process or through a
//!   cluster, and gives an exit status. Loading gridded files is the command that has no name.
//! - `output` turns the engine's events and summaries into progress, reports, logs and metrics. Results go to standard
//!   output, and all else goes to standard error.
//!
//! [`embed`] lets the Python package use the same flags and reports. [`main`] returns its status and does not exit,
//! so that another program can call it. The one exception is `sql`, which replaces the process with DuckDB.

mod allocator;
mod commands;
pub mod embed;
mod flags;
mod installation;
mod output;
mod status;

use std::ffi::OsString;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub use crate::allocator::Allocator;
use crate::output::stdio;
use crate::status::Status;

/// Runs a command line, whose first word names the program, and returns its exit status.
pub fn main(words: Vec<OsString>) -> u8 {
    raise_open_file_limit();
    allocator::report_failures();
    run(words) as u8
}

fn run(args: Vec<OsString>) -> Status {
    let command = match flags::parse(args) {
        Ok(command) => command,
        Err(error) => {
            // Clap gives the help and the version as errors too, which are for standard output.
            error.print().ok();
            return if error.use_stderr() { Status::WrongUsage } else { Status::Success };
        }
    };

    match commands::run(command) {
        Ok(status) => status,
        Err(error) => {
            stdio::eprint_line(&format!("error: {error}"));
            Status::of_error(&error)
        }
    }
}

/// Hundreds of requests can be under way, and some systems start a process with room for fewer.
fn raise_open_file_limit() {
    const WANTED: u64 = 8192;

    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        let allowed = limit.maximum.unwrap_or(WANTED).min(WANTED);
        setrlimit(Resource::Nofile, Rlimit { current: Some(allowed), ..limit }).ok();
    }
}

#[cfg(test)]
mod tests {
    use crate::flags::split;

    #[test]
    fn wrong_usage_returns_to_the_caller() {
        assert_eq!(super::main(split("weather-mv inspect")), 2);
        assert_eq!(super::main(split("weather-mv -i in -o out --nodata many")), 2);
        assert_eq!(super::main(split("weather-mv -i in -o out --watch --reload")), 2);
    }
}

//! What the Python package takes from the command line, so that flags and reports are defined once.
//!
//! Each function takes flags without the name of the program, and parses them as the command would.

use clap::{Args, FromArgMatches};
use engine::{Cancel, Error, Observer, Read, Result};
use serde::Serialize;

pub use crate::commands::inspect::find_output;
use crate::commands::inspect::inspect;
use crate::flags::{self, Command, InspectFlags, ReadFlags, Runner};
pub use crate::installation::Wheel;
pub use crate::output::progress::Progress;
use crate::output::report;
pub use crate::output::report::remarks;

/// What a command has found or done.
#[derive(Serialize)]
pub struct Report {
    /// What `--json` prints.
    pub json: serde_json::Value,
    /// What people are shown.
    pub lines: Vec<String>,
}

impl Report {
    pub(crate) fn new(json: &impl Serialize, lines: Vec<String>) -> Self {
        Self { json: serde_json::to_value(json).expect("all keys are text"), lines }
    }
}

/// The reading of `inputs` that the flags describe.
pub fn parse_read(inputs: Vec<String>, words: Vec<String>) -> Result<Read> {
    parse::<ReadFlags>(words)?.to_read(inputs)
}

/// Does what `weather-mv inspect` does.
pub fn run_inspect(inputs: Vec<String>, mut words: Vec<String>, cancel: Cancel, observer: Observer) -> Result<Report> {
    words.push("--".to_owned());
    words.extend(inputs);
    inspect(&parse::<InspectFlags>(words)?, cancel, observer).map(|(report, _)| report)
}

/// Runs a load of gridded files or of rainfall records in this process. `inputs` take the place of those in the flags.
pub fn run_load(inputs: Vec<String>, words: Vec<String>, cancel: Cancel, observer: Observer) -> Result<Report> {
    let started = std::time::Instant::now();
    let needs_command =
        || Error::Usage("streams and clusters are run by the command weather-mv, and not from Python".to_owned());
    let check_runner = |runner| if matches!(runner, Runner::Local) { Ok(()) } else { Err(needs_command()) };
    let (mut load, rainfall_flags) = match flags::parse_words(words)? {
        Command::Stations(flags) => (flags.to_load(), flags.rainfall),
        Command::Ensemble(flags) => (flags.to_load(), flags.rainfall),
        Command::Load(flags) => {
            check_runner(flags.cluster.to_runner()?)?;
            let mut load = flags.to_load()?;
            if flags.to_stream(&load).is_some() {
                return Err(needs_command());
            }
            load.inputs = inputs;
            load.cancel = cancel;
            if flags.dry_run {
                let preview = load.preview(observer)?;
                return Ok(Report::new(&preview.summary, report::preview(&preview, &load.output)));
            }
            let summary = load.run(observer)?;
            return Ok(Report::new(&summary, report::load(&summary, &load.output, started.elapsed())));
        }
        _ => return Err(Error::Usage("these are not the flags of a load".to_owned())),
    };

    check_runner(rainfall_flags.cluster.to_runner()?)?;
    if rainfall_flags.dry_run {
        return Err(needs_command());
    }
    load.cancel = cancel;
    let summary = load.run(observer)?;
    Ok(Report::new(&summary, report::rainfall(&summary, &load.dataset, started.elapsed())))
}

fn parse<T: Args + FromArgMatches>(words: Vec<String>) -> Result<T> {
    let command = T::augment_args(clap::Command::new("weather-mv").no_binary_name(true).disable_help_flag(true));
    let matches = command.try_get_matches_from(words).map_err(flags::usage_error)?;
    T::from_arg_matches(&matches).map_err(flags::usage_error)
}

//! Rewrites the arguments of a command line before clap parses them.

use std::ffi::{OsStr, OsString};

/// Our flags that are pipeline options too.
const SHARED_WITH_BEAM: [&str; 5] = ["project", "temp_location", "region", "job_name", "direct_num_workers"];

/// The values of `--runner` that we handle ourselves, in lower case.
const OWN_RUNNERS: [&str; 4] = ["directrunner", "direct", "slurm", "slurmrunner"];

/// Who gets a flag and its values.
#[derive(Clone, Copy, PartialEq)]
enum Recipient {
    WeatherMv,
    Beam,
    Both,
}

/// Removes the argument after the program's name if it is one of `names`, and says whether it was.
pub fn take_command_name(args: &mut Vec<OsString>, names: &[&str]) -> bool {
    let is_present = args.get(1).is_some_and(|arg| names.iter().any(|name| arg == name));
    if is_present {
        args.remove(1);
    }
    is_present
}

/// Spells the names of long flags with underscores, so that they take `-` and `_` alike.
///
/// The value of `--slurm_option` and all that follows `--` look like flags, but are for other programs and stay.
pub fn underscore_flags(mut args: Vec<OsString>) -> Vec<OsString> {
    let mut is_for_sbatch = false;
    for arg in &mut args {
        if arg == "--" {
            break;
        }
        if !is_for_sbatch {
            *arg = with_underscores(arg);
        }
        is_for_sbatch = arg == "--slurm_option";
    }
    args
}

pub fn is_beam_runner(runner: &str) -> bool {
    !OWN_RUNNERS.contains(&runner.to_ascii_lowercase().as_str())
}

/// Returns Beam's pipeline options, which are none unless `--runner` names one of Beam's runners.
///
/// They are the flags that the command lacks, which are removed from `args`, and those that it shares with Beam.
pub fn take_pipeline_options(args: &mut Vec<OsString>, command: impl FnOnce() -> clap::Command) -> Vec<String> {
    if !last_runner(args).is_some_and(is_beam_runner) {
        return Vec::new();
    }
    let command = command();

    let mut pipeline_options = Vec::new();
    // A value goes wherever the flag before it went.
    let mut recipient = Recipient::WeatherMv;
    for arg in std::mem::take(args) {
        if is_flag(&arg) {
            recipient = recipient_of(&arg, &command);
        }
        match recipient {
            Recipient::WeatherMv => args.push(arg),
            Recipient::Beam => pipeline_options.push(arg.to_string_lossy().into_owned()),
            Recipient::Both => {
                pipeline_options.push(with_underscores(&arg).to_string_lossy().into_owned());
                args.push(arg);
            }
        }
    }
    pipeline_options
}

/// The value of the last `--runner`, which overrides any before it.
fn last_runner(args: &[OsString]) -> Option<&str> {
    let index = args.iter().rposition(|arg| long_flag_name(arg).as_deref() == Some("runner"))?;
    match args[index].to_str()?.split_once('=') {
        Some((_, value)) => Some(value),
        None => args.get(index + 1)?.to_str(),
    }
}

/// A negative number starts with a dash too, but is a value. So is a list that starts with one.
fn is_flag(arg: &OsStr) -> bool {
    let text = arg.to_string_lossy();
    let first_item = text.split(',').next().unwrap_or_default();
    text.starts_with('-') && first_item.parse::<f64>().is_err()
}

fn recipient_of(flag: &OsStr, command: &clap::Command) -> Recipient {
    // All short flags are ours.
    let Some(name) = long_flag_name(flag) else { return Recipient::WeatherMv };

    if !has_long_flag(command, &name) {
        Recipient::Beam
    } else if SHARED_WITH_BEAM.contains(&name.as_str()) {
        Recipient::Both
    } else {
        Recipient::WeatherMv
    }
}

fn has_long_flag(command: &clap::Command, name: &str) -> bool {
    let has_name =
        |flag: &clap::Arg| flag.get_long() == Some(name) || flag.get_all_aliases().unwrap_or_default().contains(&name);
    // Clap adds `--help` only when it parses.
    name == "help" || command.get_arguments().any(has_name)
}

/// Gives `job_name` for `--job-name=a-b`, and `None` for what is no long flag.
fn long_flag_name(arg: &OsStr) -> Option<String> {
    let flag = arg.to_str()?.strip_prefix("--")?;
    let name = flag.split('=').next()?;
    Some(name.replace('-', "_"))
}

/// Gives `--job_name=a-b` for `--job-name=a-b`. What is no long flag stays as it is.
fn with_underscores(arg: &OsStr) -> OsString {
    let Some(flag) = arg.to_str().and_then(|text| text.strip_prefix("--")) else { return arg.to_owned() };
    let name_end = flag.find('=').unwrap_or(flag.len());
    let (name, value) = flag.split_at(name_end);
    format!("--{}{value}", name.replace('-', "_")).into()
}

/// Moves the query of `sql FILES` in front of the flags.
///
/// Otherwise a flag that takes several values, such as `--units`, would take the query as one more.
pub(super) fn put_query_first(args: &mut [OsString]) {
    const FIRST_WORDS: [&str; 6] = ["select", "from", "with", "describe", "summarize", "copy"];
    let is_query = |arg: &OsString| {
        let words = arg.to_str().and_then(|text| text.trim().split_once(char::is_whitespace));
        words.is_some_and(|(first, _)| FIRST_WORDS.contains(&first.to_lowercase().as_str()))
    };

    let [_program, _command, files, rest @ ..] = args else { return };
    let position = rest.iter().take_while(|arg| *arg != "--").position(is_query);
    if let Some(position) = position.filter(|_| !files.as_encoded_bytes().starts_with(b"-")) {
        rest[..=position].rotate_right(1);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use clap::CommandFactory;

    use super::*;
    use crate::flags::{LoadFlags, split};

    #[track_caller]
    fn assert_underscored(line: &str, expected: &str) {
        assert_eq!(underscore_flags(split(line)), split(expected));
    }

    #[track_caller]
    fn assert_divided(line: &str, ours: &str, beams: &str) {
        let mut args = split(line);
        let pipeline_options = take_pipeline_options(&mut args, LoadFlags::command);
        assert_eq!(args, split(ours));
        assert_eq!(pipeline_options.join(" "), beams);
    }

    #[test]
    fn only_the_names_of_long_flags_get_underscores() {
        assert_underscored("--start-date 2020-01-31 -o a-b", "--start_date 2020-01-31 -o a-b");
        assert_underscored("--end-date=2020-01-31 --dry_run", "--end_date=2020-01-31 --dry_run");
    }

    #[test]
    fn flags_for_other_programs_keep_their_dashes() {
        assert_underscored("--slurm-option --mail-type=END --dry-run", "--slurm_option --mail-type=END --dry_run");
        assert_underscored("--slurm-option=--no-kill --dry-run", "--slurm_option=--no-kill --dry_run");
        assert_underscored("sql out -- --no-stdin --a-b", "sql out -- --no-stdin --a-b");
    }

    #[test]
    fn an_argument_that_is_not_unicode_stays() {
        let args = vec![OsString::from_vec(b"--a-\xff".to_vec())];
        assert_eq!(underscore_flags(args.clone()), args);
    }

    #[test]
    fn beam_gets_unknown_flags_as_they_were_typed() {
        assert_divided(
            "-i a b --disk-size 50 --runner DataflowRunner --offset -1.5 -a 5 -8 2 -1 --labels=a-b --dry-run",
            "-i a b --runner DataflowRunner -a 5 -8 2 -1 --dry-run",
            "--disk-size 50 --offset -1.5 --labels=a-b",
        );
    }

    #[test]
    fn both_get_shared_flags() {
        let line = "--runner=PrismRunner --job-name my-job --temp-location=gs://my-bucket -o out";
        assert_divided(line, line, "--job_name my-job --temp_location=gs://my-bucket");
    }

    #[test]
    fn aliases_and_help_are_ours() {
        let line = "--runner FlinkRunner --coordinate-chunk-size 5 --help";
        assert_divided(line, line, "");
    }

    #[test]
    fn beam_gets_nothing_unless_the_last_runner_is_its_own() {
        for runner in ["", "--runner", "--runner SLURM", "--runner DataflowRunner --runner=DirectRunner"] {
            let line = format!("--project p --unknown 1 {runner}");
            assert_divided(&line, &line, "");
        }
    }
}

//! The short help, which fits a screen, and the reference page of all flags.

use std::fmt::Write;

use clap::{Arg, Command};

/// `-h` shows only these of the flags of a load, each in a few words.
const COMMON_FLAGS: [(&str, &str); 11] = [
    ("uris", "Files, folders, globs or URLs"),
    ("output_table", "A folder, a file or a BigQuery table"),
    ("variables", "The variables, such as t2m tp"),
    ("area", "The edges of an area, in degrees"),
    ("start_date", "The earliest time, such as 2020-01-31"),
    ("end_date", "The latest time"),
    ("levels", "The levels, such as 500 850 surface"),
    ("units", "Convert units, such as t2m=degC"),
    ("points", "Give the values at these sites"),
    ("regions", "Give the means over these polygons"),
    ("resample", "Give a value for each day, month or year"),
];
/// It also leaves out these commands.
const RARE_COMMANDS: [&str; 6] = ["compact", "delete", "plan", "shard", "merge", "completions"];
const SHORT_ENDING: &str = "Add --help in place of -h to see everything.";

/// The tree of commands as `-h` shows it.
pub(super) fn shortened(load: Command) -> Command {
    let shorten = |flag: Arg| match COMMON_FLAGS.iter().find(|(id, _)| flag.get_id() == id) {
        Some(&(_, words)) => flag.help(words).help_heading(None::<&str>),
        None => flag.hide(true),
    };
    let shorten_command = |command: Command| {
        let is_hidden = command.is_hide_set() || RARE_COMMANDS.contains(&command.get_name());
        let shorten_if_shared = |flag: Arg| if is_flag_of(&load, &flag) { shorten(flag) } else { flag };
        command.hide(is_hidden).mut_args(shorten_if_shared).after_help(SHORT_ENDING)
    };
    load.clone().mut_args(shorten).mut_subcommands(shorten_command).after_help(SHORT_ENDING)
}

fn is_flag_of(command: &Command, flag: &Arg) -> bool {
    command.get_arguments().any(|own| own.get_id() == flag.get_id() && own.get_help() == flag.get_help())
}

/// The text of `docs/flags.md`.
pub fn reference(mut load: Command) -> String {
    let mut page = "# Flags\n\nThis page lists every flag of every command, as `--help` does. It is made from the command's \
                    own definitions, by\n`weather-mv reference > docs/flags.md`. In a flag's name, `-` and `_` are the same.\n"
        .to_owned();
    load.build();
    add_command(&mut page, "Loading", &load, None);
    for command in load.get_subcommands().filter(|command| !command.is_hide_set()) {
        add_command(&mut page, command.get_name(), command, Some(&load));
    }
    page
}

/// The flags that a command shares with a `load` are named, and not described again.
fn add_command(page: &mut String, title: &str, command: &Command, load: Option<&Command>) {
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    write!(page, "\n## {title}\n\n{}.\n", about.trim_end_matches('.')).ok();

    let is_as_in_load = |flag: &&Arg| load.is_some_and(|load| is_flag_of(load, flag));
    let is_listed = |flag: &&Arg| !flag.is_hide_set() && !matches!(flag.get_id().as_str(), "help" | "version");
    let (shared, mut own): (Vec<_>, Vec<_>) = command.get_arguments().filter(is_listed).partition(is_as_in_load);

    let headings: Vec<_> = own.iter().map(|flag| flag.get_help_heading()).collect();
    own.sort_by_key(|flag| headings.iter().position(|heading| *heading == flag.get_help_heading()));
    for flags in own.chunk_by(|a, b| a.get_help_heading() == b.get_help_heading()) {
        write!(page, "\n| {} | Meaning |\n|---|---|\n", flags[0].get_help_heading().unwrap_or("Flag")).ok();
        for flag in flags {
            let short = flag.get_short().map(|letter| format!("`-{letter}`, ")).unwrap_or_default();
            writeln!(page, "| {short}`{flag}` | {} |", meaning(flag)).ok();
        }
    }

    let names: Vec<_> = shared.iter().filter_map(|flag| Some(format!("`--{}`", flag.get_long()?))).collect();
    if own.is_empty() && title == "plan" {
        page.push_str("\nIt takes all flags of a load.\n");
    } else if !names.is_empty() {
        writeln!(page, "\nIt takes these flags of a load: {}.", names.join(", ")).ok();
    }
}

fn meaning(flag: &Arg) -> String {
    let mut words = flag.get_help().map(ToString::to_string).unwrap_or_default();
    if flag.get_action().takes_values() {
        let choices: Vec<_> = flag.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        if !choices.is_empty() {
            words += &format!(" [one of: {}]", choices.join(", "));
        }
        if let [default] = flag.get_default_values() {
            words += &format!(" [default: {}]", default.display());
        }
    }
    words.replace('*', "\\*")
}

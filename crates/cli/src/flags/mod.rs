//! Parses a command line, and turns its flags into the engine's settings. Nothing here prints or runs a load.
//!
//! The doc comments of commands and flags are the text of `--help`.

mod access;
mod bigquery;
mod cluster;
mod columns;
mod command;
mod common;
mod compact;
mod delete;
mod help;
mod inspect;
mod layout;
mod load;
mod map;
mod periods;
mod places;
mod rainfall;
mod rewrite;
mod selection;
mod shard;
mod sql;
mod stream;

use std::ffi::OsString;
use std::fmt::Display;
use std::path::Path;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use engine::Error;

pub use self::cluster::{ClusterFlags, Runner};
pub use self::command::{Command, command_tree};
pub use self::compact::CompactFlags;
pub use self::delete::DeleteFlags;
pub use self::help::reference;
pub use self::inspect::InspectFlags;
pub use self::load::LoadFlags;
pub use self::map::MapFlags;
pub use self::rainfall::RainfallFlags;
pub use self::selection::ReadFlags;
pub use self::shard::{MergeFlags, ShardFlags};
pub use self::sql::SqlFlags;

const RAINFALL_COMMANDS: [&str; 2] = ["stations", "ensemble"];

/// Parses a command line, whose first argument names the program.
pub fn parse(mut args: Vec<OsString>) -> Result<Command, clap::Error> {
    let plan_only = rewrite::take_command_name(&mut args, &["plan"]);
    // The Python tool has these names for a gridded load.
    rewrite::take_command_name(&mut args, &["bq", "bigquery"]);

    let name = args.get(1).and_then(|arg| arg.to_str()).unwrap_or_default().to_owned();
    let pipeline_options = rewrite::take_pipeline_options(&mut args, || load_definition(&name));
    if name == "sql" {
        rewrite::put_query_first(&mut args);
    }
    let args = rewrite::underscore_flags(args);

    let mut command = if RAINFALL_COMMANDS.contains(&name.as_str()) {
        Command::try_parse_from(args)?
    } else if plan_only {
        Command::Load(Box::new(LoadFlags::try_parse_from(args)?))
    } else if name == "sql" && args.get(2).is_some_and(|arg| arg == "-h") {
        return Err(help::shortened(command_tree()).try_get_matches_from(args).expect_err("it asks for help"));
    } else if Command::has_subcommand(&name) {
        Command::try_parse_from(args)?
    } else {
        Command::Load(Box::new(parse_without_command(args)?))
    };

    if let Some(cluster) = command.cluster_flags() {
        cluster.plan_only = plan_only;
        cluster.pipeline_options = pipeline_options;
    }
    Ok(command)
}

/// Parses a command line that does not start with the name of the program.
pub fn parse_words(words: impl IntoIterator<Item = impl Into<OsString>>) -> engine::Result<Command> {
    let args = std::iter::once("weather-mv".into()).chain(words.into_iter().map(Into::into));
    parse(args.collect()).map_err(usage_error)
}

/// Clap's message, without its advice on how to run the command.
pub fn usage_error(error: clap::Error) -> Error {
    let message = error.to_string();
    let cause = message.split("\n\nUsage:").next().unwrap_or_default().split("\n\nFor more").next().unwrap_or_default();
    Error::Usage(cause.trim_start_matches("error: ").trim_end().to_owned())
}

/// Clap's definition of the rainfall load that has this name, or else that of a gridded load.
fn load_definition(name: &str) -> clap::Command {
    if RAINFALL_COMMANDS.contains(&name) {
        Command::command().find_subcommand(name).expect("it is one of the commands").clone()
    } else {
        LoadFlags::command()
    }
}

/// Parses a gridded load with the tree of all commands, so that the help lists them and a typo gets a suggestion.
fn parse_without_command(args: Vec<OsString>) -> Result<LoadFlags, clap::Error> {
    let asks_for_short_help = args.len() == 1 || args.iter().any(|arg| arg == "-h");
    let command = if asks_for_short_help { help::shortened(command_tree()) } else { command_tree() };
    let matches = command.try_get_matches_from(args)?;
    if let Some(name) = matches.subcommand_name() {
        let message = format!("the command {name} must be the first word\n");
        return Err(clap::Error::raw(ErrorKind::InvalidSubcommand, message));
    }
    LoadFlags::from_arg_matches(&matches)
}

fn file_error(flag: &str, path: &Path, cause: impl Display) -> Error {
    Error::Usage(format!("--{flag} {}: {cause}", path.display()))
}

fn split_pair<'a>(flag: &str, pair: &'a str) -> engine::Result<(&'a str, &'a str)> {
    let (name, value) =
        pair.split_once('=').ok_or_else(|| flag_error(flag, format!("{pair:?} has no = after its column")))?;
    Ok((name.trim(), value.trim()))
}

fn flag_error(flag: &str, cause: impl Display) -> Error {
    Error::Usage(format!("--{flag}: {cause}"))
}

/// The arguments of a command line that has no quotes.
#[cfg(test)]
pub fn split(line: &str) -> Vec<OsString> {
    line.split_whitespace().map(OsString::from).collect()
}

#[cfg(test)]
mod tests;

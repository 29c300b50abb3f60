//! The list of commands.

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use super::cluster::ClusterFlags;
use super::compact::CompactFlags;
use super::delete::DeleteFlags;
use super::inspect::InspectFlags;
use super::load::LoadFlags;
use super::map::MapFlags;
use super::rainfall::{EnsembleFlags, StationsFlags};
use super::shard::{MergeFlags, ShardFlags};
use super::sql::SqlFlags;

/// A command with its flags. The help lists the commands in this order.
#[derive(Parser)]
#[command(name = "weather-mv", args_override_self = true, max_term_width = 110)]
pub enum Command {
    /// Loads gridded files. It has no name on the command line.
    #[command(skip)]
    Load(Box<LoadFlags>),

    /// Shows what gridded files hold, or the tables and loads of an output
    Inspect(InspectFlags),

    /// Queries gridded files or an output with DuckDB
    #[command(after_help = "Example:\n  weather-mv sql out 'SELECT time, avg(t2m) FROM weather GROUP BY 1' -- -csv")]
    Sql(Box<SqlFlags>),

    /// Draws gridded files, or the fields or stations of an output, on a map that works offline
    #[command(
        after_help = "Example:\n  weather-mv map out --variable t --time 2020-01-01T06 --level 850 --at number=3"
    )]
    Map(MapFlags),

    /// Joins the small parts of a folder, and brings all its parts into one layout
    #[command(after_help = "Example:\n  weather-mv compact out --partition_by month --cluster_by latitude longitude")]
    Compact(CompactFlags),

    /// Deletes rows from a folder and its history, for good
    #[command(
        after_help = "A row is deleted if it meets all the conditions. Only a load with --reload brings it back.\n\n\
                            Example:\n  weather-mv delete out --before 2020-01-01 --dry-run"
    )]
    Delete(DeleteFlags),

    /// Loads Rainfall Rescue's monthly station files
    Stations(StationsFlags),

    /// Loads daily ensemble transcriptions
    Ensemble(EnsembleFlags),

    /// Runs one shard of a plan. It is harmless to repeat
    Shard(ShardFlags),

    /// Publishes the shards of a plan, once all are complete
    Merge(MergeFlags),

    /// Loads the notifications that the Beam pipeline gives on standard input
    #[command(hide = true)]
    Window,

    /// Prints the page of the manual that lists all flags
    #[command(hide = true)]
    Reference,

    /// Prints the completions for a shell
    #[command(after_help = "Example:\n  source <(weather-mv completions bash)")]
    Completions {
        /// Which shell
        shell: Shell,
    },
}

impl Command {
    /// Only loads have these flags.
    pub(super) fn cluster_flags(&mut self) -> Option<&mut ClusterFlags> {
        match self {
            Self::Load(flags) => Some(&mut flags.cluster),
            Self::Stations(flags) => Some(&mut flags.rainfall.cluster),
            Self::Ensemble(flags) => Some(&mut flags.rainfall.cluster),
            _ => None,
        }
    }
}

/// A gridded load with all other commands beneath it, for help, suggestions and completions.
pub fn command_tree() -> clap::Command {
    let mut commands: Vec<_> = Command::command().get_subcommands().cloned().collect();

    // `plan` is no `Command`, because it is a prefix to any load. It is listed before the steps that follow it.
    let plan = LoadFlags::command()
        .name("plan")
        .about("Cuts the load that follows into shards, which any scheduler can run with `shard` and `merge`");
    let shard_index = commands.iter().position(|it| it.get_name() == "shard").expect("it is one of the commands");
    commands.insert(shard_index, plan);

    let in_order = commands.into_iter().enumerate().map(|(index, command)| command.display_order(index));
    LoadFlags::command()
        .subcommands(in_order)
        .subcommand_negates_reqs(true)
        .disable_help_subcommand(true)
        .override_usage("weather-mv -i <URIS>... -o <OUTPUT> [OPTIONS]\n       weather-mv <COMMAND>")
}

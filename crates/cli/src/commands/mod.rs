//! Runs the commands. Each hands its settings to the engine, and reports what came of them.

mod compact;
mod completions;
mod delete;
pub mod inspect;
mod load;
mod map;
mod plan;
mod rainfall;
mod shard;
mod sql;
mod stream;

use engine::Result;

use crate::flags::{self, Command};
use crate::output::stdio;
use crate::status::Status;

/// Runs a command. The caller prints the error, if there is one.
pub fn run(command: Command) -> Result<Status> {
    match command {
        Command::Load(flags) => load::run(&flags),
        Command::Inspect(flags) => inspect::run(&flags),
        Command::Sql(flags) => sql::run(&flags),
        Command::Map(flags) => map::run(&flags),
        Command::Compact(flags) => compact::run(&flags),
        Command::Delete(flags) => delete::run(&flags),
        Command::Stations(flags) => rainfall::run(&flags.to_load(), &flags.rainfall),
        Command::Ensemble(flags) => rainfall::run(&flags.to_load(), &flags.rainfall),
        Command::Shard(flags) => shard::run_shard(&flags),
        Command::Merge(flags) => shard::run_merge(&flags),
        Command::Window => stream::run_window(),
        Command::Reference => {
            stdio::print_unescaped(flags::reference(flags::command_tree()).trim_end());
            Ok(Status::Success)
        }
        Command::Completions { shell } => Ok(completions::run(shell)),
    }
}

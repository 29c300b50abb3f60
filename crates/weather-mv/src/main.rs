//! The `weather-mv` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: cli::Allocator = cli::Allocator;

fn main() -> ExitCode {
    cli::main(std::env::args_os().collect()).into()
}

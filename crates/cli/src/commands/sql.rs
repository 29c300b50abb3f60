//! The command `sql`, which starts DuckDB with views of an output's tables, or of gridded files.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, thread};

use engine::{Error, Loaded, Result, Schema, Wanted};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use tempfile::NamedTempFile;

use super::inspect::find_output;
use crate::flags::SqlFlags;
use crate::installation;
use crate::output::progress::Progress;
use crate::output::{report, stdio};
use crate::status::Status;

/// Linux refuses an argument of more than 128 KiB.
const MAX_ARGUMENT_BYTES: usize = 100_000;

pub fn run(flags: &SqlFlags) -> Result<Status> {
    match find_output(std::slice::from_ref(&flags.dataset))?.filter(|loaded| !loaded.tables.is_empty()) {
        Some(loaded) => query_loaded(&loaded, flags),
        None => query_files(flags),
    }
}

/// DuckDB's program can call no reader of ours, so what the query needs goes through a temporary file.
fn query_files(flags: &SqlFlags) -> Result<Status> {
    let progress = Progress::on_a_terminal();
    let files = flags.to_read()?.open(&|event| progress.observe(event))?;
    let summary = files.summary();
    if summary.files_loaded == 0 {
        return Err(Error::Selection(format!("{} has no file that can be read", flags.dataset)));
    }
    let wanted = flags.query.as_ref().map(|query| wanted_by(query, &summary.schema)).transpose()?.unwrap_or_default();

    let failed = |cause: io::Error| Error::Runner(format!("cannot make a temporary file for the rows: {cause}"));
    let file = NamedTempFile::new().map_err(failed)?;
    let duckdb_runs = Arc::new(AtomicBool::new(false));
    remove_on_signal(file.path().into(), duckdb_runs.clone()).map_err(failed)?;
    let damaged = files.write_parquet(&wanted, file.as_file(), &|event| progress.observe(event))?;
    drop(progress);
    report::remarks(summary).iter().for_each(|line| stdio::eprint_line(line));

    let view = wanted.view_of_parquet(file.path(), &summary.schema)?;
    duckdb_runs.store(true, Relaxed);
    let duckdb = duckdb_command(flags, view).status().map_err(cannot_run)?;
    Ok(match duckdb.success() {
        false => Status::Failed,
        true if summary.rejected.is_empty() && damaged.is_empty() => Status::Success,
        true => Status::SomeRejected,
    })
}

/// Removes a file when a signal ends the process. While DuckDB runs, Ctrl-C is left to that: it stops only a query.
fn remove_on_signal(file: PathBuf, duckdb_runs: Arc<AtomicBool>) -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    thread::spawn(move || {
        for signal in signals.forever().filter(|&signal| signal != SIGINT || !duckdb_runs.load(Relaxed)) {
            fs::remove_file(&file).ok();
            emulate_default_handler(signal).ok();
        }
    });
    Ok(())
}

fn wanted_by(query: &str, table: &Schema) -> Result<Wanted> {
    let mut duckdb = Command::new(duckdb_program());
    duckdb.args(["-init", "/dev/null", "-list", "-noheader", "-c"]).arg(Wanted::statement_for_syntax_tree(query));
    let output = duckdb.output().map_err(cannot_run)?;
    Ok(Wanted::of_syntax_tree(&String::from_utf8_lossy(&output.stdout), table))
}

/// Replaces this process with DuckDB, unless a temporary file must be removed afterwards.
fn query_loaded(loaded: &Loaded, flags: &SqlFlags) -> Result<Status> {
    flags.check_for_loaded_table()?;
    // A shell or a notebook may outlive the parts that the table has now.
    let statements = if flags.query.is_some() { loaded.snapshot_views() } else { loaded.views() };
    let views = statements.join("\n");
    if flags.views {
        stdio::print_unescaped(&views);
        return Ok(Status::Success);
    }

    let cause = if views.len() <= MAX_ARGUMENT_BYTES {
        duckdb_command(flags, views).exec()
    } else {
        let file = stored(&views)
            .map_err(|cause| Error::Runner(format!("cannot write the views to a temporary file: {cause}")))?;
        let path = file.path().to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        match duckdb_command(flags, format!(".read \"{path}\"")).status() {
            Ok(status) => return Ok(if status.success() { Status::Success } else { Status::Failed }),
            Err(cause) => cause,
        }
    };
    Err(cannot_run(cause))
}

fn cannot_run(cause: io::Error) -> Error {
    Error::Runner(format!(
        "cannot run duckdb: {cause}; install it with `pip install duckdb-cli` or from https://duckdb.org/install"
    ))
}

/// DuckDB runs the `setup` before the query.
fn duckdb_command(flags: &SqlFlags, setup: String) -> Command {
    let mut duckdb = Command::new(duckdb_program());
    duckdb.args(&flags.options).arg("-cmd").arg(setup);
    if let Some(query) = &flags.query {
        duckdb.arg("-c").arg(query);
    }
    duckdb
}

fn stored(statements: &str) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    writeln!(file, "{statements}")?;
    Ok(file)
}

/// The DuckDB beside this program, where a wheel's extra puts it, or else the one on the `PATH`.
fn duckdb_program() -> PathBuf {
    match installation::command().map(|program| program.with_file_name("duckdb")) {
        Ok(beside) if beside.is_file() => beside,
        _ => PathBuf::from("duckdb"),
    }
}

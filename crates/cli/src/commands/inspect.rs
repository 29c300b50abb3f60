//! The command `inspect`, which shows what gridded files or an output hold.

use engine::{Cancel, Loaded, Observer, Result};

use crate::embed::Report;
use crate::flags::InspectFlags;
use crate::output::progress::Progress;
use crate::output::{stdio, tables, text};
use crate::status::Status;

pub fn run(flags: &InspectFlags) -> Result<Status> {
    let progress = Progress::quiet();
    let (report, status) = inspect(flags, Cancel::default(), &|event| progress.observe(event))?;
    if flags.json {
        stdio::print_json(&report.json);
    } else {
        let width = terminal_width().unwrap_or(usize::MAX);
        stdio::print_lines(report.lines.iter().flat_map(|line| text::wrapped(line, width)).collect::<Vec<_>>());
    }
    Ok(status)
}

/// The columns that `COLUMNS` names, or else those of the terminal. A pipe has no width.
fn terminal_width() -> Option<usize> {
    let of_terminal = || Some(rustix::termios::tcgetwinsize(std::io::stdout()).ok()?.ws_col.into());
    std::env::var("COLUMNS").ok().and_then(|text| text.parse().ok()).or_else(of_terminal).filter(|&width| width > 0)
}

pub fn inspect(flags: &InspectFlags, cancel: Cancel, observer: Observer) -> Result<(Report, Status)> {
    flags.access.to_access().apply(&flags.uris);
    if let Some(loaded) = find_output(&flags.uris)? {
        return Ok((Report::new(&loaded, tables::loaded(&loaded)), Status::Success));
    }
    let inspection = engine::inspect_until(&flags.uris, &flags.to_read_options()?, cancel, observer)?;
    Ok((Report::new(&inspection, tables::inspection(&inspection)), Status::of_finished(&inspection.rejected)))
}

/// What the output holds, if the only URI is a folder or a Parquet file that loads have written.
pub fn find_output(uris: &[String]) -> Result<Option<Loaded>> {
    let [uri] = uris else { return Ok(None) };

    match Loaded::find(&store::local_path(uri)) {
        // A bucket's inputs need not be listable, and a web server's are not.
        Err(_) if store::is_remote(uri) => Ok(None),
        result => result,
    }
}

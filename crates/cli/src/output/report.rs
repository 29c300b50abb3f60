//! The lines that close a load, a dry run, a compaction, a deletion, a plan or a submission to SLURM.

use std::path::Path;
use std::time::Duration;

use engine::{
    CompactSummary, DeleteSummary, NamedField, Outcome, Output, Preview, RainfallSummary, Submitted, Summary,
};
use gcp::bigquery::Type as BigQueryType;
use indicatif::{DecimalBytes, HumanCount};

use super::text::{abbreviated, counted};

/// A range of dates may leave out thousands of files.
const MAX_LISTED_FILES_OUTSIDE: usize = 5;
/// More notes than this are counted and not listed.
const MAX_LISTED_NOTES: usize = 10;

/// What a gridded load has done.
pub fn load(summary: &Summary, output: &Output, elapsed: Duration) -> Vec<String> {
    let mut lines = Vec::new();
    if summary.resumed {
        lines.push(format!("Resumed the interrupted run of {}.", summary.import_time));
    }

    if summary.files_loaded == 0 {
        lines.push("Loaded nothing.".to_owned());
    } else {
        let size = DecimalBytes(summary.bytes);
        let seconds = elapsed.as_secs_f64();
        let speed = abbreviated(summary.rows as f64 / seconds);
        lines.push(format!("Loaded {} ({size}) in {seconds:.2} s, {speed} rows/s.", totals(summary, output)));
    }
    lines.extend(details(summary, output));

    lines.extend(advice_to_compact(summary));
    if summary.rows > 0 || summary.files_skipped > 0 {
        // Until all parts have the same columns, only our views unite them.
        let command = if summary.needs_union_by_name { Some(example_of_sql(output)) } else { example_query(output) };
        lines.extend(command.map(|command| format!("Try: {command}")));
    }
    lines
}

/// What a rainfall load has done.
pub fn rainfall(summary: &RainfallSummary, dataset: &Path, elapsed: Duration) -> Vec<String> {
    let mut lines = Vec::new();
    if summary.resumed {
        lines.push("Resumed an interrupted run.".to_owned());
    }

    let files = counted(summary.files_loaded as u64, "file");
    lines.push(format!("Loaded {files} ({}) in {:.2} s.", DecimalBytes(summary.bytes), elapsed.as_secs_f64()));
    for (name, rows) in &summary.tables {
        lines.push(format!("  {name}: {}", counted(*rows, "row")));
    }
    for note in &summary.notes {
        lines.push(format!("note on {note}"));
    }
    if !summary.rejected.is_empty() {
        lines.push(format!("{} rejected, as named above.", counted(summary.rejected.len() as u64, "file")));
    }

    // The second table of a dataset has the rainfall values.
    let (values_table, _) = summary.tables[1];
    let values = Output::Folder(dataset.join(values_table));
    lines.extend(example_query(&values).map(|command| format!("Try: {command}")));
    lines
}

/// What a gridded load would do.
pub fn preview(preview: &Preview, output: &Output) -> Vec<String> {
    let summary = &preview.summary;

    let mut lines = vec!["Files:".to_owned()];
    for (uri, rows) in &preview.files {
        lines.push(format!("  {uri}  {}", counted(*rows, "row")));
    }

    lines.push("Columns:".to_owned());
    let columns = summary.schema.columns();
    let name_width = columns.iter().map(|column| column.name.len()).max().unwrap_or(0);
    for NamedField { name, field } in columns {
        let type_name = match output {
            Output::BigQuery(_) => BigQueryType::of(field.kind).to_string(),
            _ => field.kind.to_string(),
        };
        let line = format!("  {name:name_width$}  {type_name:9}  {}", field.label());
        lines.push(line.trim_end().to_owned());
    }

    let size = DecimalBytes(summary.bytes);
    lines.push(format!("Would load {} (about {size}). Nothing was written.", totals(summary, output)));
    lines.extend(details(summary, output));
    lines
}

/// What `compact` has done.
pub fn compaction(summary: &CompactSummary) -> Vec<String> {
    let describe = |parts: usize, bytes| format!("{} ({})", counted(parts as u64, "part"), DecimalBytes(bytes));
    let before = describe(summary.parts_before, summary.bytes_before);
    let after = describe(summary.parts_after, summary.bytes_after);

    let mut lines = vec![format!("The table had {before}, and now has {after}.")];
    if summary.history_rows_dropped > 0 {
        let rows = counted(summary.history_rows_dropped, "row");
        lines.push(format!("Dropped {rows} ({}) from the history.", DecimalBytes(summary.history_bytes_dropped)));
    }
    lines
}

/// What `delete` has done.
pub fn deletion(summary: &DeleteSummary) -> String {
    format!("Deleted {}.", deleted_rows(summary))
}

/// What `delete` would do.
pub fn deletion_preview(summary: &DeleteSummary) -> Vec<String> {
    let mut lines = Vec::new();
    if !summary.files.is_empty() {
        lines.push("Files:".to_owned());
        lines.extend(summary.files.iter().map(|uri| format!("  {uri}")));
    }
    lines.push(format!("Would delete {}. Nothing was changed.", deleted_rows(summary)));
    lines
}

fn deleted_rows(summary: &DeleteSummary) -> String {
    let rows = counted(summary.rows, "row");
    let files = counted(summary.files.len() as u64, "file");
    match (summary.rows, summary.history_rows) {
        (0, 0) => "no rows, because none match".to_owned(),
        (_, 0) => format!("{rows} of {files}"),
        (_, history_rows) => format!("{rows}, and {} in the history, of {files}", HumanCount(history_rows)),
    }
}

/// What `plan` has stored.
pub fn planned(shards: usize, missing_shards: usize) -> String {
    let shards = counted(shards as u64, "shard");
    format!("Planned {shards}, of which {missing_shards} have work to do. Run each with `shard`, and then `merge`.")
}

/// The jobs that SLURM has been given.
pub fn submitted(jobs: &Submitted) -> Vec<String> {
    let mut lines = Vec::new();
    for (id, shards) in &jobs.arrays {
        lines.push(format!("Submitted the array {id}, for the shards {shards}."));
    }

    if jobs.is_earlier {
        lines.push(format!("Submitted nothing, as this load is under way. Its merge is {}.", jobs.merge));
    } else {
        lines.push(format!("Submitted the merge, job {}.", jobs.merge));
    }
    lines
}

pub fn how_to_follow(jobs: &Submitted, logs: &Path) -> String {
    let mut ids: Vec<_> = jobs.arrays.iter().map(|(id, _)| id.as_str()).collect();
    ids.push(&jobs.merge);
    format!("Follow them with `squeue --jobs {}`. Their logs are in {}.", ids.join(","), logs.display())
}

/// What a cluster has loaded.
pub fn outcome(outcome: &Outcome) -> String {
    format!("Loaded {} from {}.", counted(outcome.rows, "row"), counted(outcome.files_loaded as u64, "file"))
}

fn totals(summary: &Summary, output: &Output) -> String {
    let rows = counted(summary.rows, "row");
    let files = counted(summary.files_loaded as u64, "file");
    match output {
        Output::Csv(_) | Output::StandardOutput => format!("{rows} from {files} as CSV"),
        _ => format!("{rows} from {files} into {}", counted(summary.parts as u64, "part")),
    }
}

/// What became of the fields and the files, and the notes.
fn details(summary: &Summary, output: &Output) -> Vec<String> {
    let mut lines = Vec::new();
    if summary.fields_written < summary.fields_read {
        let loaded = HumanCount(summary.fields_written as u64);
        let all = counted(summary.fields_read as u64, "field");
        lines
            .push(format!("Took {loaded} of the files' {all}. The others were not asked for, or repeat one of those."));
    }

    lines.extend(replacements(summary, Some(output)));
    lines.extend(copies(summary));
    let already_loaded = summary.files_skipped.saturating_sub(summary.files_copied);
    let file_counts = [
        (already_loaded, "skipped as already loaded; add --reload to load them again"),
        (summary.files_outside, "gave no rows for this selection"),
        (summary.rejected.len(), "rejected, as named above"),
    ];
    for (count, description) in file_counts {
        if count > 0 {
            lines.push(format!("{} {description}.", counted(count as u64, "file")));
        }
    }

    lines.extend(remarks(summary));
    lines
}

/// What the user should know of the rows: the periods and the files that lack some, and the notes.
pub fn remarks(summary: &Summary) -> Vec<String> {
    let mut lines = Vec::new();
    let period_counts = [
        (summary.periods_incomplete, "with NULL for a variable whose input covers only a part"),
        (summary.periods_left_out, "left out, because the input covers only a part"),
    ];
    for (count, description) in period_counts.into_iter().filter(|(count, _)| *count > 0) {
        let periods = counted(count as u64, "period");
        lines.push(format!("{periods} {description}; load the rest of the input, or add --allow_partial."));
    }

    for file in summary.outside.iter().take(MAX_LISTED_FILES_OUTSIDE) {
        lines.push(format!("no rows from {file}"));
    }
    if summary.outside.len() > MAX_LISTED_FILES_OUTSIDE {
        lines.push("--json names all files that gave no rows.".to_owned());
    }
    for note in summary.notes.iter().take(MAX_LISTED_NOTES) {
        lines.push(format!("note on {note}"));
    }
    let unlisted_notes = summary.notes.len().saturating_sub(MAX_LISTED_NOTES);
    if unlisted_notes > 0 {
        lines.push(format!("{} more notes are not shown.", HumanCount(unlisted_notes as u64)));
    }
    lines
}

/// Says how many files have superseded rows, if any have, and what becomes of those rows.
pub fn replacements(summary: &Summary, output: Option<&Output>) -> Option<String> {
    if summary.new_versions == 0 {
        return None;
    }
    let files = counted(summary.new_versions as u64, "file");
    let consequence = match output {
        Some(table @ Output::BigQuery(_)) => {
            format!("; the table keeps every version, and {table}_latest has the current rows")
        }
        Some(_) => "; the superseded rows go to the history".to_owned(),
        None => String::new(),
    };
    Some(format!("{files} with a new version{consequence}."))
}

/// Says how many files were skipped because another has the same content, if any were.
pub fn copies(summary: &Summary) -> Option<String> {
    let files = counted(summary.files_copied as u64, "file");
    (summary.files_copied > 0).then(|| format!("{files} skipped as moved or copied."))
}

pub fn advice_to_compact(summary: &Summary) -> Option<String> {
    let advice = "Earlier parts have fewer or narrower columns, so some engines cannot read the folder until you run \
                  `weather-mv compact` on it.";
    summary.needs_union_by_name.then(|| advice.to_owned())
}

/// A command for a POSIX shell that queries the current rows of the output. Standard output has none.
fn example_query(output: &Output) -> Option<String> {
    if let Output::BigQuery(_) = output {
        return Some(format!("bq query --nouse_legacy_sql 'SELECT count(*) FROM `{output}_latest`'"));
    }
    let sql = format!("SELECT * FROM {} LIMIT 10", output.duckdb_table()?);
    Some(format!("duckdb -c {}", shell_quoted(&sql)))
}

fn example_of_sql(output: &Output) -> String {
    format!("weather-mv sql {} 'SELECT * FROM weather LIMIT 10'", shell_quoted(&output.to_string()))
}

fn shell_quoted(text: &str) -> String {
    // Double quotes read better around SQL, but a shell interprets these characters within them.
    if text.contains(['"', '$', '`', '\\', '!']) {
        format!("'{}'", text.replace('\'', r"'\''"))
    } else {
        format!("\"{text}\"")
    }
}

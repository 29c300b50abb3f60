//! What `inspect` prints for people.

use engine::{
    Coordinate, GridExtent, Inspection, Layout, Loaded, LoadedTable, NamedField, ParquetEncoding, Partitioning,
    PastLoad, TableSize, Value, Variable,
};
use indicatif::{DecimalBytes, HumanCount};

use super::text::counted;

/// More grids, notes, loads or rejections than this are counted and not listed.
const MAX_LISTED: usize = 20;

/// A column is padded to this width at most, so that one long description does not push all else aside.
const MAX_COLUMN_WIDTH: usize = 48;

/// The cells of one line of a table.
type Row = Vec<String>;

/// What gridded files hold.
pub fn inspection(inspection: &Inspection) -> Vec<String> {
    let files = counted(inspection.files as u64, "file");
    let rows = counted(inspection.rows, "row");
    let mut lines = vec![format!("{files} would load as {rows}, in roughly {}.", DecimalBytes(inspection.bytes))];

    let grids = inspection.grids.iter().map(describe_grid).collect();
    lines.extend(truncated(grids));

    let shared = shared_coordinates(&inspection.variables);
    let is_of_times = |coordinate: &&&Coordinate| coordinate.name == "time";
    for coordinate in &shared {
        // Outside forecasts, these two say nothing new.
        let repeats_times = shared.iter().find(is_of_times).is_some_and(|times| times.values == coordinate.values);
        let is_redundant = match coordinate.name.as_str() {
            "valid_time" => repeats_times,
            "step" => coordinate.values == [Value::Number(0.0)],
            _ => false,
        };
        if !is_redundant {
            lines.push(describe_coordinate(coordinate));
        }
    }

    if !inspection.variables.is_empty() {
        let rows = inspection.variables.iter().map(|variable| column_row(&variable.column)).collect();
        let mut table = aligned(&["Variable", "Type", "Units", "Description"], rows).into_iter();
        lines.push(String::new());
        lines.extend(table.next());
        for (line, variable) in table.zip(&inspection.variables) {
            lines.push(line);
            lines.extend(own_coordinates(variable, &shared).map(|coordinate| format!("    {coordinate}")));
        }
    }

    if !inspection.attributes.is_empty() {
        let names: Vec<_> = inspection.attributes.keys().map(String::as_str).collect();
        lines.push(String::new());
        lines.push(format!("For --attributes: {}", names.join(" ")));
    }

    let notes = inspection.notes.iter().map(|note| format!("note on {note}")).collect();
    lines.extend(truncated(notes));
    lines
}

/// The tables of an output, and its latest loads.
pub fn loaded(loaded: &Loaded) -> Vec<String> {
    let mut lines = Vec::new();
    for table in &loaded.tables {
        let rows = table.schema.columns().iter().map(column_row).collect();
        lines.extend(aligned(&[table.name, "Type", "Units", "Description"], rows));
        lines.push(String::new());

        let storage = describe_storage(table);
        if !storage.is_empty() {
            lines.extend(storage);
            lines.push(String::new());
        }
    }
    // A single file has no log.
    if loaded.loads.is_empty() {
        lines.pop();
        return lines;
    }

    let unlisted_loads = loaded.loads.len().saturating_sub(MAX_LISTED);
    let latest_loads = &loaded.loads[unlisted_loads..];
    let rows = latest_loads.iter().map(load_row).collect();
    lines.extend(aligned(&["Import time", "Files", "Rows", "Rejected"], rows));

    let all_rows = counted(loaded.loads.iter().map(|load| load.rows).sum(), "row");
    let all_loads = counted(loaded.loads.len() as u64, "load");
    let remark = if unlisted_loads > 0 { format!("; these are the last {MAX_LISTED}") } else { String::new() };
    lines.push(format!("Loaded {all_rows} in {all_loads}{remark}."));

    let rejected = latest_loads.iter().rev().flat_map(|load| &load.rejected);
    lines.extend(truncated(rejected.map(|notice| format!("rejected {notice}")).collect()));
    lines
}

/// The sizes and the layout of a gridded table.
fn describe_storage(table: &LoadedTable) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(size) = &table.size {
        lines.push(format!("table: {}", describe_size(size)));
    }
    if let Some(history) = &table.history {
        lines.push(format!("history: {}", describe_size(history)));
    }
    if let Some(layout) = &table.layout {
        lines.push(format!("layout: {}", layout_as_flags(layout)));
    }
    lines.extend(table.periods.iter().map(|flags| format!("periods: {flags}")));
    if table.needs_upgrade {
        let warning = "An earlier release wrote this table, so its parts may hold superseded rows. The next load or \
                       `weather-mv compact` moves those to the history.";
        lines.push(warning.to_owned());
    }
    lines
}

fn describe_size(size: &TableSize) -> String {
    if size.parts == 0 {
        return "empty".to_owned();
    }
    format!("{} in {} ({})", counted(size.rows, "row"), counted(size.parts as u64, "part"), DecimalBytes(size.bytes))
}

fn layout_as_flags(layout: &Layout) -> String {
    let partitioning = match &layout.partitioning {
        None | Some(Partitioning::None) => "none".to_owned(),
        Some(Partitioning::Hour(column)) => format!("hour:{column}"),
        Some(Partitioning::Day(column)) => format!("day:{column}"),
        Some(Partitioning::Month(column)) => format!("month:{column}"),
        Some(Partitioning::Year(column)) => format!("year:{column}"),
    };
    let clustering = match &layout.clustering {
        Some(columns) if !columns.is_empty() => columns.join(" "),
        _ => "none".to_owned(),
    };
    let encoding = match layout.parquet_encoding {
        Some(ParquetEncoding::Smallest) => "smallest",
        _ => "compatible",
    };
    format!("--partition_by {partitioning} --cluster_by {clustering} --parquet_encoding {encoding}")
}

/// The coordinates that are the same for all variables, which are printed only once.
fn shared_coordinates(variables: &[Variable]) -> Vec<&Coordinate> {
    let Some(first) = variables.first() else { return Vec::new() };
    first
        .coordinates
        .iter()
        .filter(|coordinate| variables.iter().all(|variable| variable.coordinates.contains(coordinate)))
        .collect()
}

/// Describes the coordinates that a variable does not share with all others.
fn own_coordinates<'a>(variable: &'a Variable, shared: &'a [&Coordinate]) -> impl Iterator<Item = String> + 'a {
    let own = variable.coordinates.iter().filter(|coordinate| !shared.contains(coordinate));
    own.map(describe_coordinate)
}

fn column_row(NamedField { name, field }: &NamedField) -> Row {
    vec![
        name.clone(),
        field.kind.to_string(),
        field.units.clone().unwrap_or_default(),
        field.description.clone().unwrap_or_default(),
    ]
}

fn load_row(load: &PastLoad) -> Row {
    vec![
        load.import_time.to_string(),
        HumanCount(load.files as u64).to_string(),
        HumanCount(load.rows).to_string(),
        HumanCount(load.files_rejected as u64).to_string(),
    ]
}

fn describe_grid(grid: &GridExtent) -> String {
    let sizes: Vec<_> = grid.shape.iter().map(usize::to_string).collect();
    let shape = if sizes.is_empty() { "1".to_owned() } else { sizes.join(" × ") };

    let mut line = format!("grid: {}, {shape}", grid.kind);
    for (name, range) in [("latitude", &grid.latitudes), ("longitude", &grid.longitudes)] {
        if let Some((from, to)) = range {
            line += &format!(", {name} {} to {}", rounded_degrees(from), rounded_degrees(to));
        }
    }
    line
}

/// Rounds to four decimals. Adding zero turns -0 into 0.
fn rounded_degrees(value: &Value) -> f64 {
    match value {
        Value::Number(degrees) => (degrees * 1e4).round() / 1e4 + 0.0,
        _ => f64::NAN,
    }
}

/// Lists all levels, steps and members. Of more than three times, it gives the range and the count.
fn describe_coordinate(Coordinate { name, count, values, .. }: &Coordinate) -> String {
    let spelled = |value: &Value| match value {
        Value::Number(seconds) if name == "step" => ((seconds / 3600.0 * 1e4).round() / 1e4).to_string(),
        _ => value.to_string(),
    };
    let name = if name == "step" { "step in hours" } else { name };
    let are_times = matches!(values.first(), Some(Value::Time(_))) || name == "time_label";
    match &values[..] {
        [first, .., last] if *count > values.len() || are_times && *count > 3 => {
            format!("{name}: {} to {} ({})", spelled(first), spelled(last), HumanCount(*count as u64))
        }
        _ => format!("{name}: {}", values.iter().map(spelled).collect::<Vec<_>>().join(", ")),
    }
}

fn truncated(mut lines: Vec<String>) -> Vec<String> {
    let unlisted = lines.len().saturating_sub(MAX_LISTED);
    if unlisted > 0 {
        lines.truncate(MAX_LISTED);
        lines.push(format!("and {} more, which --json gives", HumanCount(unlisted as u64)));
    }
    lines
}

/// The lines of a table. A column that no row fills is left out.
fn aligned(header: &[&str], rows: Vec<Row>) -> Vec<String> {
    // The first line is the header's.
    let mut lines = vec![String::new(); 1 + rows.len()];

    for (index, title) in header.iter().enumerate() {
        if rows.iter().all(|row| row[index].is_empty()) {
            continue;
        }
        let mut cells = vec![*title];
        cells.extend(rows.iter().map(|row| row[index].as_str()));

        let widest = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        let width = widest.min(MAX_COLUMN_WIDTH);
        for (line, cell) in lines.iter_mut().zip(cells) {
            line.push_str(&format!("{cell:width$}  "));
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned()).collect()
}

//! The index beside a remote GRIB file: wgrib2's `.idx`, or ECMWF's `.index`.
//!
//! It says where the messages are, and which cannot hold a variable. Names and values always come from the messages.

use store::RangeReader;

/// A line of an index, which describes one field.
#[derive(Debug, PartialEq)]
pub struct Entry {
    /// Where the field's message starts.
    pub start: u64,
    /// The date and the time of the run, as the index spells them.
    pub(super) run: String,
    pub(super) parameter: Parameter,
}

/// How an index names what a field holds.
#[derive(Debug, PartialEq)]
pub(super) enum Parameter {
    /// As in `TMP` and `2 m above ground`.
    Ncep { abbreviation: String, level: String },
    /// As in `2t`.
    ShortName(String),
}

/// The entries in the order of their messages; none without an index.
pub(super) fn entries(reader: &RangeReader) -> Vec<Entry> {
    let index = reader.sidecar(index_uris).unwrap_or_default();
    entries_in(&String::from_utf8_lossy(&index))
}

/// Where the index of a file may be: its ending follows that of the file, or replaces it.
fn index_uris(uri: &str) -> Vec<String> {
    let mut stems = vec![uri];
    if let Some((stem, ending)) = uri.rsplit_once('.')
        && !ending.contains('/')
    {
        stems.push(stem);
    }
    stems.into_iter().flat_map(|stem| [format!("{stem}.idx"), format!("{stem}.index")]).collect()
}

/// The entries in the text of an index, in the order of their messages.
pub fn entries_in(index: &str) -> Vec<Entry> {
    let parse = |line: &str| if line.starts_with('{') { parse_json(line) } else { parse_inventory(line) };
    let mut entries: Vec<_> = index.lines().filter_map(parse).collect();
    entries.sort_by_key(|entry| entry.start);
    entries
}

fn parse_json(line: &str) -> Option<Entry> {
    let object: serde_json::Value = serde_json::from_str(line).ok()?;
    let text = |key: &str| object[key].as_str().unwrap_or_default().to_owned();
    let run = text("date") + &text("time");
    Some(Entry { start: object["_offset"].as_u64()?, run, parameter: Parameter::ShortName(text("param")) })
}

/// A line of wgrib2's reads `581:417102:d=2020010100:TMP:2 m above ground:anl:`.
fn parse_inventory(line: &str) -> Option<Entry> {
    let mut cells = line.split(':').skip(1).map(str::to_owned);
    let start = cells.next()?.parse().ok()?;
    let [run, abbreviation, level] = std::array::from_fn(|_| cells.next().unwrap_or_default());
    Some(Entry { start, run, parameter: Parameter::Ncep { abbreviation, level } })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starts_in(index: &str) -> Vec<u64> {
        entries_in(index).iter().map(|entry| entry.start).collect()
    }

    #[test]
    fn both_kinds_of_index_are_read() {
        assert_eq!(starts_in("1:0:d=2020010100:TMP:2 m:anl:\n2.1:70:d=:UGRD\n2.2:70:d=:VGRD\n\njunk"), [0, 70, 70]);
        assert_eq!(starts_in("{\"param\": \"2t\", \"_offset\": 9, \"_length\": 5}\r\n{\"_offset\": 0}\n{"), [0, 9]);
    }
}

//! Looks names up as ecCodes does, in a table made from its definitions by `scripts/make_grib_tables.py`.
//!
//! A row has a group, a folder of local definitions, the generations of definitions that it is part of,
//! conditions, and values. Rows are sorted by group, so nothing is parsed before it is needed.

use super::keys::Keys;

const TABLE: &str = include_str!("tables/concepts.tsv");
const ECMWF: &str = "ecmf";
/// The last version of the WMO tables before ECMWF redefined parameters for its move to GRIB2.
const LAST_OLD_TABLES: i64 = 33;
/// The MARS classes of the Copernicus Atmosphere Monitoring Service.
const CHEMISTRY_CLASSES: [i64; 2] = [19, 36];

/// The generations of GRIB2 parameter definitions.
const OLD: char = 'o';
const NEW: char = 'n';
const CHEMISTRY: char = 'c';
const LEGACY: char = 'l';

/// A row whose conditions hold.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    conditions: &'static str,
    values: &'static str,
}

impl Entry {
    pub fn value(&self) -> &'static str {
        self.column(0)
    }

    /// A `shortName` row goes on with `paramId`, `name` and `units`.
    pub fn column(&self, index: usize) -> &'static str {
        self.values.split('\t').nth(index).unwrap_or_default()
    }

    /// The value that the definition demands of `key`.
    pub fn demands(&self, key: &str) -> Option<&'static str> {
        conditions(self.conditions).find(|(name, _)| *name == key).map(|(_, value)| value)
    }
}

/// The definitions that apply to one field.
pub(super) struct Concepts<'a> {
    keys: &'a Keys,
    edition: i64,
    folder: &'static str,
    /// The folder is that of a project such as TIGGE, not of a centre.
    is_dataset: bool,
    generation: char,
    /// Keys that hold text, which some conditions ask for.
    pub texts: Vec<(&'static str, &'static str)>,
}

impl<'a> Concepts<'a> {
    pub fn new(keys: &'a Keys) -> Self {
        let folder = abbreviation("centre", keys.get("centre")).unwrap_or_default();
        let edition = keys.get("edition").unwrap_or_default();
        let mut concepts =
            Self { keys, edition, folder, is_dataset: false, generation: NEW, texts: vec![("true", "1")] };
        if edition == 2 {
            if let Some(dataset) = concepts.best("2/dataset", "", NEW) {
                (concepts.folder, concepts.is_dataset) = (dataset.value(), true);
            }
            concepts.generation = concepts.find_generation();
        }
        concepts
    }

    fn find_generation(&self) -> char {
        let switch = |concept: &str| self.best(&format!("2/{concept}"), self.folder, NEW).map(|entry| entry.value());
        match switch("MTG2Switch") {
            Some("0") => OLD,
            Some("2") => CHEMISTRY,
            None if switch("MTG2SwitchViaTablesVersion") == Some("1") => {
                if self.keys.get("tablesVersion").is_some_and(|version| version <= LAST_OLD_TABLES) {
                    OLD
                } else if self.keys.get("marsClass").is_some_and(|class| CHEMISTRY_CLASSES.contains(&class)) {
                    CHEMISTRY
                } else {
                    NEW
                }
            }
            _ => NEW,
        }
    }

    /// The field's `typeOfLevel`, or its `stepType` in edition 1.
    pub fn word(&self, concept: &str) -> Option<&'static str> {
        self.with_fallback(&format!("{}/{concept}", self.edition)).map(|entry| entry.value())
    }

    pub fn short_name(&self, numbers: &str) -> Option<Entry> {
        let group = format!("{}/shortName/{numbers}", self.edition);
        let places = [(self.folder, self.generation), (ECMWF, self.generation), (ECMWF, LEGACY)];
        places.into_iter().find_map(|(folder, generation)| self.best(&group, folder, generation))
    }

    pub fn variable_name(&self, numbers: &str) -> Option<Entry> {
        self.with_fallback(&format!("{}/cfVarName/{numbers}", self.edition))
    }

    /// In edition 1, ECMWF's definitions stand in where a centre has none.
    fn with_fallback(&self, group: &str) -> Option<Entry> {
        self.best(group, self.folder, NEW).or_else(|| self.best(group, ECMWF, NEW).filter(|_| self.edition == 1))
    }

    /// The row with the most conditions, all true. On a tie a project's beats WMO's, which beats a centre's,
    /// and a later row beats an earlier.
    fn best(&self, group: &str, folder: &str, generation: char) -> Option<Entry> {
        let candidates = rows(group).filter_map(|row| {
            let mut columns = row.splitn(4, '\t');
            let (own_folder, generations) = (columns.next()?, columns.next()?);
            if !(own_folder.is_empty() || own_folder == folder) || !generations.contains(generation) {
                return None;
            }
            let entry = Entry { conditions: columns.next()?, values: columns.next()? };
            let score: Option<usize> = conditions(entry.conditions).map(|(key, value)| self.score(key, value)).sum();
            Some(((score?, own_folder.is_empty() != self.is_dataset), entry))
        });
        candidates.max_by_key(|(rank, _)| *rank).map(|(_, entry)| entry)
    }

    /// How many values a true condition compares.
    fn score(&self, key: &str, wanted: &str) -> Option<usize> {
        let numbers = || wanted.split(',').map(|number| number.parse().ok());
        let holds = match numbers().count() {
            1 => self.keys.all(key).last().is_some_and(|value| wanted.parse() == Ok(value)),
            _ => self.keys.all(key).map(Some).eq(numbers()),
        };
        (holds || self.texts.contains(&(key, wanted))).then(|| numbers().count())
    }
}

/// The short word for a code of `centre` or `marsType`.
pub(super) fn abbreviation(table: &str, code: Option<i64>) -> Option<&'static str> {
    rows(&format!("{table}/{}", code?)).next()?.rsplit('\t').next()
}

fn conditions(text: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    text.split(' ').filter_map(|condition| condition.split_once('='))
}

/// The rows of a group, without their first column.
fn rows(group: &str) -> impl Iterator<Item = &'static str> {
    let bytes = TABLE.as_bytes();
    let line_start = |at: usize| memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1);
    let (mut low, mut high) = (0, bytes.len());
    while low < high {
        let start = line_start(low.midpoint(high));
        let line = TABLE[start..].lines().next().unwrap_or_default();
        if line.split('\t').next() < Some(group) {
            low = start + line.len() + 1;
        } else {
            high = start;
        }
    }
    TABLE[low..].lines().map_while(move |line| line.strip_prefix(group)?.strip_prefix('\t'))
}

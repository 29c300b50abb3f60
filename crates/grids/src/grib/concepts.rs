//! Looks names up as ecCodes does, in a table made from its definitions by `scripts/make_grib_tables.py`.
//!
//! ecCodes calls a key such as `shortName` a *concept*: its value is that of the definition whose conditions on other
//! keys hold. Each row of the table is a definition.
//!
//! A row has a group, a folder of local definitions, the generations of definitions that it is part of,
//! conditions, and values. Rows are sorted by group, so nothing is parsed before it is needed.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use super::keys::Keys;

const TABLE: &str = include_str!("tables/concepts.tsv");
/// The folder of ECMWF's local definitions.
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
pub(super) struct Definition {
    conditions: &'static str,
    values: &'static str,
}

/// What a definition of `shortName` says. Each text is empty if it is not known.
#[derive(Clone, Copy, Default)]
pub(super) struct Parameter {
    pub short_name: &'static str,
    /// ecCodes' `paramId`.
    pub id: &'static str,
    pub long_name: &'static str,
    pub units: &'static str,
}

impl Definition {
    pub fn value(&self) -> &'static str {
        self.column(0)
    }

    /// A `shortName` row goes on with `paramId`, `name` and `units`.
    pub fn parameter(&self) -> Parameter {
        let known = |index| match self.column(index) {
            "unknown" => "",
            text => text,
        };
        Parameter { short_name: known(0), id: known(1), long_name: known(2), units: known(3) }
    }

    /// The value that the definition demands of `key`.
    pub fn demands(&self, key: &str) -> Option<&'static str> {
        self.conditions().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    fn column(&self, index: usize) -> &'static str {
        self.values.split('\t').nth(index).unwrap_or_default()
    }

    /// Each key with the value that it must have.
    fn conditions(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.conditions.split(' ').filter_map(|condition| condition.split_once('='))
    }
}

/// A row of the table, without its group.
struct Row {
    /// Empty for a definition of WMO's.
    folder: &'static str,
    generations: &'static str,
    definition: Definition,
}

impl Row {
    fn parse(text: &'static str) -> Option<Self> {
        let mut columns = text.splitn(4, '\t');
        let folder = columns.next()?;
        let generations = columns.next()?;
        let conditions = columns.next()?;
        let values = columns.next()?;
        Some(Self { folder, generations, definition: Definition { conditions, values } })
    }

    fn is_part_of(&self, folder: &str, generation: char) -> bool {
        (self.folder.is_empty() || self.folder == folder) && self.generations.contains(generation)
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
    /// Keys that hold text, which some conditions ask for, with their values.
    text_keys: Vec<(&'static str, &'static str)>,
}

impl<'a> Concepts<'a> {
    pub fn new(keys: &'a Keys) -> Self {
        let mut concepts = Self {
            keys,
            edition: keys.get("edition").unwrap_or_default(),
            folder: abbreviation("centre", keys.get("centre")).unwrap_or_default(),
            is_dataset: false,
            generation: NEW,
            text_keys: vec![("true", "1")],
        };
        if concepts.edition == 2 {
            if let Some(dataset) = concepts.best_match("2/dataset", "", NEW) {
                concepts.folder = dataset.value();
                concepts.is_dataset = true;
            }
            concepts.generation = concepts.find_generation();
        }
        concepts
    }

    /// Adds a key that holds text, for the look-ups that follow.
    pub fn set_text(&mut self, key: &'static str, value: &'static str) {
        self.text_keys.push((key, value));
    }

    fn find_generation(&self) -> char {
        let switch = |group| self.best_match(group, self.folder, NEW).map(|definition| definition.value());
        match switch("2/MTG2Switch") {
            Some("0") => OLD,
            Some("2") => CHEMISTRY,
            None if switch("2/MTG2SwitchViaTablesVersion") == Some("1") => self.generation_by_tables_version(),
            _ => NEW,
        }
    }

    fn generation_by_tables_version(&self) -> char {
        if self.keys.get("tablesVersion").is_some_and(|version| version <= LAST_OLD_TABLES) {
            OLD
        } else if self.keys.get("marsClass").is_some_and(|class| CHEMISTRY_CLASSES.contains(&class)) {
            CHEMISTRY
        } else {
            NEW
        }
    }

    /// The field's `typeOfLevel`, or its `stepType` in edition 1.
    pub fn value_of(&self, concept: &str) -> Option<&'static str> {
        self.best_match_or_ecmwf(&format!("{}/{concept}", self.edition)).map(|definition| definition.value())
    }

    /// The `shortName` of the parameter with these `numbers`, which are joined by dots.
    pub fn short_name(&self, numbers: &str) -> Option<Definition> {
        let group = format!("{}/shortName/{numbers}", self.edition);
        self.best_match(&group, self.folder, self.generation)
            .or_else(|| self.best_match(&group, ECMWF, self.generation))
            .or_else(|| self.best_match(&group, ECMWF, LEGACY))
    }

    /// The `cfVarName` of the parameter with these `numbers`.
    pub fn variable_name(&self, numbers: &str) -> Option<Definition> {
        self.best_match_or_ecmwf(&format!("{}/cfVarName/{numbers}", self.edition))
    }

    /// In edition 1, ECMWF's definitions stand in where a centre has none.
    fn best_match_or_ecmwf(&self, group: &str) -> Option<Definition> {
        match self.best_match(group, self.folder, NEW) {
            None if self.edition == 1 => self.best_match(group, ECMWF, NEW),
            own => own,
        }
    }

    /// The row with the most conditions, all true. On a tie a project's beats WMO's, which beats a centre's,
    /// and a later row beats an earlier.
    fn best_match(&self, group: &str, folder: &str, generation: char) -> Option<Definition> {
        let mut best = None;
        let mut best_rank = (0, false);
        for row in rows(group).filter_map(Row::parse).filter(|row| row.is_part_of(folder, generation)) {
            let Some(score) = self.score(row.definition) else { continue };
            let wins_tie = if self.is_dataset { !row.folder.is_empty() } else { row.folder.is_empty() };
            let rank = (score, wins_tie);
            if rank >= best_rank {
                best = Some(row.definition);
                best_rank = rank;
            }
        }
        best
    }

    /// How many values the conditions of a definition compare; `None` unless they all hold.
    fn score(&self, definition: Definition) -> Option<usize> {
        let mut score = 0;
        for (key, wanted) in definition.conditions() {
            if !self.has(key, wanted) {
                return None;
            }
            score += wanted.split(',').count();
        }
        Some(score)
    }

    /// Whether `key` has the text, the list of numbers, or as its last value the number that is `wanted`.
    fn has(&self, key: &str, wanted: &str) -> bool {
        let has_numbers = if wanted.contains(',') {
            self.keys.all(key).map(Some).eq(wanted.split(',').map(|number| number.parse().ok()))
        } else {
            self.keys.all(key).last().is_some_and(|value| wanted.parse() == Ok(value))
        };
        has_numbers || self.text_keys.contains(&(key, wanted))
    }
}

/// The short word for a code of `centre` or `marsType`.
pub(super) fn abbreviation(table: &str, code: Option<i64>) -> Option<&'static str> {
    let group = format!("{table}/{}", code?);
    let row = rows(&group).next()?;
    row.rsplit('\t').next()
}

type Names = Arc<[&'static str]>;

/// The `cfVarName`s of the parameters that have this `shortName`.
pub(crate) fn names_of_short_name(short_name: &str) -> Names {
    static KNOWN: LazyLock<Mutex<foldhash::HashMap<String, Names>>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.entry(short_name.to_owned()).or_insert_with(|| search_names_of(short_name).into()).clone()
}

fn search_names_of(short_name: &str) -> Vec<&'static str> {
    let mut names = Vec::new();
    for (group, found) in rows_with_value(short_name) {
        let is_its_twin =
            |row: &Row| row.folder == found.folder && row.definition.conditions == found.definition.conditions;
        let Some(group) = group.contains("shortName").then(|| group.replace("shortName", "cfVarName")) else {
            continue;
        };
        names.extend(rows(&group).filter_map(Row::parse).filter(is_its_twin).map(|row| row.definition.value()));
    }
    names.sort_unstable();
    names.dedup();
    names
}

/// A definition of a `shortName` or a `cfVarName` in edition 2.
pub(super) struct NamedDefinition {
    /// The discipline, the category and the number.
    pub numbers: [i64; 3],
    pub definition: Definition,
}

/// All definitions by which a field of edition 2 can get this `shortName` or `cfVarName`.
pub(super) fn definitions_of_name(name: &str) -> Vec<NamedDefinition> {
    let with_numbers = |(group, row): (&str, Row)| {
        let numbers = group.strip_prefix("2/shortName/").or(group.strip_prefix("2/cfVarName/"))?;
        let numbers: Vec<i64> = numbers.split('.').filter_map(|number| number.parse().ok()).collect();
        Some(NamedDefinition { numbers: numbers.try_into().ok()?, definition: row.definition })
    };
    rows_with_value(name).into_iter().filter_map(with_numbers).collect()
}

/// The rows of all groups that define this value, each with its group.
fn rows_with_value(value: &str) -> Vec<(&'static str, Row)> {
    let parse_line_at = |offset: usize| {
        let start = memchr::memrchr(b'\n', &TABLE.as_bytes()[..offset]).map_or(0, |end| end + 1);
        let (group, rest) = TABLE[start..].lines().next()?.split_once('\t')?;
        Some((group, Row::parse(rest).filter(|row| row.definition.value() == value)?))
    };
    let cell = format!("\t{value}");
    let fills_cell = |offset: &usize| matches!(TABLE.as_bytes().get(offset + cell.len()), Some(b'\t' | b'\n'));
    memchr::memmem::find_iter(TABLE.as_bytes(), cell.as_bytes()).filter(fills_cell).filter_map(parse_line_at).collect()
}

/// The rows of a group, without their first column.
fn rows(group: &str) -> impl Iterator<Item = &'static str> {
    TABLE[start_of_group(group)..].lines().map_while(move |line| line.strip_prefix(group)?.strip_prefix('\t'))
}

/// Where the first row of a group is or would be, by a binary search over the bytes of the table.
fn start_of_group(group: &str) -> usize {
    let start_of_line = |within: usize| memchr::memrchr(b'\n', &TABLE.as_bytes()[..within]).map_or(0, |end| end + 1);
    let mut low = 0usize;
    let mut high = TABLE.len();
    while low < high {
        let start = start_of_line(low.midpoint(high));
        let line = TABLE[start..].lines().next().unwrap_or_default();
        if line.split('\t').next() < Some(group) {
            low = start + line.len() + 1;
        } else {
            high = start;
        }
    }
    low
}

//! Finds the messages that may hold some variables by a file's index, so that no other headers need be fetched.
//!
//! A column's name depends only on the fields that ecCodes gives the same name, and on the other component of a wind.
//! Those are all read, so the names are those of a whole load. At any doubt, the whole file is scanned.

use std::collections::{BTreeSet, HashMap};

use store::RangeReader;

use super::concepts::{self, NamedDefinition};
use super::field::GribField;
use super::product::Product;
use super::sidecar::{Entry, Parameter};
use super::{scan, vectors};
use crate::providers::ncep;

/// Code table 4.5.
const HEIGHT_ABOVE_GROUND: &str = "103";

/// Where the messages start that a load of `variables` must read. It is `None` if the index cannot tell.
pub(super) fn starts(file: &RangeReader, entries: &[Entry], variables: &[String]) -> Option<BTreeSet<u64>> {
    let last_start = entries.last()?.start;
    let names: BTreeSet<_> = variables.iter().flat_map(|variable| names_behind(variable)).collect();
    let mut starts = starts_of_names(entries, &names);
    if starts.is_empty() {
        return None;
    }

    // Reading the last message shows that the file has not grown since the index was made.
    starts.insert(last_start);
    let fields = read_checked(file, entries, &starts)?;
    let mut selected = Vec::new();
    for variable in variables {
        let found: Vec<_> = fields.iter().filter(|field| may_be_selected(&field.product, variable)).collect();
        if found.is_empty() {
            return None;
        }
        selected.extend(found);
    }

    let their_names = selected.iter().map(|field| field.product.name.to_string()).collect();
    starts.extend(starts_of_names(entries, &their_names));
    let has_winds_to_turn = selected.iter().any(|field| vectors::along_grid(field).is_some());
    if has_winds_to_turn {
        starts.extend(starts_of_other_components(entries, &starts));
    }
    starts.extend(starts_of_other_runs(entries, &starts));

    let mut fields = read_checked(file, entries, &starts)?;
    vectors::pair(&mut fields, &[]);
    let lacks_partner = |field: &GribField| vectors::along_grid(field).is_some() && field.partner.is_none();
    let is_selected = |field: &&GribField| variables.iter().any(|variable| may_be_selected(&field.product, variable));
    (!fields.iter().filter(is_selected).any(lacks_partner)).then_some(starts)
}

/// The variable itself, and each name that it may have been made of by adding suffixes.
fn names_behind(variable: &str) -> impl Iterator<Item = String> {
    let ends = variable.match_indices('_').map(|(end, _)| end).chain([variable.len()]);
    ends.map(|end| variable[..end].to_owned())
}

fn may_be_selected(product: &Product, variable: &str) -> bool {
    names_behind(variable).any(|name| [&*product.name, product.short_name, product.ncep_name].contains(&name.as_str()))
}

/// The messages that may have a field with one of these names, or with this short name or abbreviation.
fn starts_of_names(entries: &[Entry], names: &BTreeSet<String>) -> BTreeSet<u64> {
    let definitions: Vec<_> = names.iter().flat_map(|name| concepts::definitions_of_name(name)).collect();
    let mut by_short_name = HashMap::new();
    let mut may_have_name = |parameter: &Parameter| match parameter {
        Parameter::Ncep { abbreviation, level } => {
            let numbers = ncep::numbers_of(abbreviation);
            let fits = |it: &NamedDefinition| numbers.contains(&it.numbers) && allows_level(it, level);
            numbers.is_empty() || names.contains(abbreviation) || definitions.iter().any(fits)
        }
        Parameter::ShortName(short_name) => *by_short_name.entry(short_name.clone()).or_insert_with(|| {
            let has_name = concepts::names_of_short_name(short_name).iter().any(|name| names.contains(*name));
            has_name || names.contains(short_name) || concepts::definitions_of_name(short_name).is_empty()
        }),
    };
    entries.iter().filter(|entry| may_have_name(&entry.parameter)).map(|entry| entry.start).collect()
}

/// Only a height above the ground is compared, which is what tells `t2m` and `u10` from dozens of other levels.
fn allows_level(named: &NamedDefinition, level: &str) -> bool {
    let demands = |key| named.definition.demands(key);
    if demands("typeOfFirstFixedSurface") != Some(HEIGHT_ABOVE_GROUND) {
        return true;
    }
    let Some(height) = level.strip_suffix(" m above ground") else { return level.contains("above ground") };
    let number = |key| demands(key)?.parse::<f64>().ok();
    let scaled = number("scaledValueOfFirstFixedSurface").zip(number("scaleFactorOfFirstFixedSurface"));
    let demanded = scaled.map(|(value, factor)| value / 10_f64.powf(factor));
    let listed = height.split('-').next().and_then(|metres| metres.parse::<f64>().ok());
    demanded.zip(listed).is_none_or(|(demanded, listed)| (demanded - listed).abs() < 1e-6)
}

/// The messages of the fields that are named like those at `starts`, but for a U in place of a V or the reverse.
fn starts_of_other_components(entries: &[Entry], starts: &BTreeSet<u64>) -> Vec<u64> {
    let vector_of = |entry: &Entry| match &entry.parameter {
        Parameter::Ncep { abbreviation, level } => format!("{} {level}", abbreviation.replace('V', "U")),
        Parameter::ShortName(short_name) => short_name.replace('v', "u"),
    };
    let vectors: BTreeSet<_> = at_starts(entries, starts).map(vector_of).collect();
    entries.iter().filter(|entry| vectors.contains(&vector_of(entry))).map(|entry| entry.start).collect()
}

/// One message of each run that none at `starts` is of, because a table records all times that a file has.
fn starts_of_other_runs(entries: &[Entry], starts: &BTreeSet<u64>) -> Vec<u64> {
    let mut seen: BTreeSet<_> = at_starts(entries, starts).map(|entry| &entry.run).collect();
    entries.iter().filter(|entry| seen.insert(&entry.run)).map(|entry| entry.start).collect()
}

fn at_starts<'a>(entries: &'a [Entry], starts: &BTreeSet<u64>) -> impl Iterator<Item = &'a Entry> {
    entries.iter().filter(|entry| starts.contains(&entry.start))
}

/// The fields of the messages at `starts`, if each lies where the index says and holds what it says.
fn read_checked(file: &RangeReader, entries: &[Entry], starts: &BTreeSet<u64>) -> Option<Vec<GribField>> {
    let mut messages = Vec::new();
    let mut by_message = entries.chunk_by(|a, b| a.start == b.start).peekable();
    while let Some(described) = by_message.next() {
        let end = by_message.peek().map_or(file.size(), |next| next[0].start);
        if starts.contains(&described[0].start) {
            messages.push((described[0].start..end, described));
        }
    }
    scan::fetch_headers(file, &messages.iter().map(|(bytes, _)| bytes.clone()).collect::<Vec<_>>());

    let mut fields = Vec::new();
    for (bytes, described) in messages {
        let found = scan::fields_of_message(file, bytes)?;
        let is_described = |(field, entry): (&GribField, &Entry)| agrees_with(&field.product, &entry.parameter);
        if found.len() != described.len() || !found.iter().zip(described).all(is_described) {
            return None;
        }
        fields.extend(found);
    }
    Some(fields)
}

/// A name that the tables do not know agrees with any field of edition 2.
fn agrees_with(product: &Product, parameter: &Parameter) -> bool {
    let has_name = match parameter {
        Parameter::Ncep { abbreviation, .. } => {
            product.ncep_name == abbreviation || ncep::numbers_of(abbreviation).is_empty()
        }
        Parameter::ShortName(name) => product.short_name == name || concepts::definitions_of_name(name).is_empty(),
    };
    has_name && product.keys.get("edition") == Some(2)
}

#[cfg(test)]
mod tests {
    use super::super::sidecar::entries_in;
    use super::*;

    #[test]
    fn a_name_rules_out_other_parameters_and_heights() {
        let lines =
            ["TMP:500 mb", "TMP:2 m above ground", "TMP:80 m above ground", "APCP:surface", "var 1 2 3:surface"];
        let index: String = lines.iter().enumerate().map(|(start, line)| format!("1:{start}:d=0:{line}:\n")).collect();
        let starts = |name: &str| Vec::from_iter(starts_of_names(&entries_in(&index), &names_behind(name).collect()));
        assert_eq!(starts("t2m"), [1, 4]);
        assert_eq!(starts("2t"), [1, 4]);
        assert_eq!(starts("TMP"), [0, 1, 2, 4]);
        assert_eq!(starts("tp_6h"), [3, 4]);
    }
}

//! The local GRIB2 parameters of NCEP, NDFD and MRMS, many of which ecCodes does not describe, and NCEP's habits.

use std::sync::LazyLock;

/// Made by `scripts/make_grib_tables.py`.
const TABLE: &str = include_str!("ncep_parameters.tsv");
/// The table has the parameters that all centres share under this one.
const WMO: i64 = 0;

/// A parameter as NCEP's tables describe it.
pub(crate) struct Parameter {
    pub description: &'static str,
    /// Empty if it has none.
    pub units: &'static str,
    /// What wgrib2 and NOMADS call it, such as `TMP`.
    pub abbreviation: &'static str,
}

#[derive(PartialEq, Eq, Hash)]
struct ParameterKey {
    centre: i64,
    /// The discipline, the category and the number.
    numbers: [i64; 3],
}

/// Looks up a discipline, a category and a number.
pub(crate) fn parameter(centre: i64, numbers: [i64; 3]) -> Option<&'static Parameter> {
    static PARAMETERS: LazyLock<foldhash::HashMap<ParameterKey, Parameter>> =
        LazyLock::new(|| TABLE.lines().filter_map(parse_row).collect());
    [centre, WMO].into_iter().find_map(|centre| PARAMETERS.get(&ParameterKey { centre, numbers }))
}

/// The disciplines, categories and numbers that some centre abbreviates in this way.
pub(crate) fn numbers_of(abbreviation: &str) -> &'static [[i64; 3]] {
    static NUMBERS: LazyLock<foldhash::HashMap<&str, Vec<[i64; 3]>>> = LazyLock::new(|| {
        let mut numbers = foldhash::HashMap::<_, Vec<_>>::default();
        for (key, parameter) in TABLE.lines().filter_map(parse_row) {
            numbers.entry(parameter.abbreviation).or_default().push(key.numbers);
        }
        numbers
    });
    NUMBERS.get(abbreviation).map_or(&[], Vec::as_slice)
}

fn parse_row(row: &'static str) -> Option<(ParameterKey, Parameter)> {
    let cells: Vec<&str> = row.split('\t').collect();
    let [centre, discipline, category, number, description, units, abbreviation] = cells[..] else { return None };
    let numbers = [discipline.parse().ok()?, category.parse().ok()?, number.parse().ok()?];
    Some((ParameterKey { centre: centre.parse().ok()?, numbers }, Parameter { description, units, abbreviation }))
}

/// NCEP writes a negative forecast time in two's complement, where GRIB has a sign bit.
///
/// Read by the rules, -7 then comes out as about minus two billion, which no true forecast time is near.
pub(crate) fn forecast_time(by_the_rules: i64) -> i64 {
    const SIGN_BIT: i64 = 1 << 31;
    if by_the_rules < -SIGN_BIT / 2 { -SIGN_BIT - by_the_rules } else { by_the_rules }
}

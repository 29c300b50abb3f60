//! Suffixes for what makes a field another quantity than its parameter's name says.

use super::concepts::Entry;
use super::keys::Keys;

/// Keys whose value is given after a label.
const NUMBERED: [(&str, &str); 13] = [
    ("percentileValue", "p"),
    ("quantileValue", "q"),
    ("totalNumberOfQuantiles", "of"),
    ("clusterIdentifier", "cluster"),
    ("constituentType", "constituent"),
    ("sourceSinkChemicalPhysicalProcess", "source"),
    ("modeNumber", "mode"),
    ("partitionNumber", "partition"),
    ("typeOfTile", "tiletype"),
    ("tileIndex", "tile"),
    ("attributeOfTile", "attribute"),
    ("randomFieldNumber", "random"),
    ("typeOfRelationToReferenceDataset", "relation"),
];

/// Scaled values that are given after a label, and the power of ten that makes them readable.
const MEASURED: [(&str, &str, i64); 7] = [
    ("FirstSize", "size", -6),
    ("SecondSize", "to", -6),
    ("FirstWavelength", "wavelength", -9),
    ("SecondWavelength", "to", -9),
    ("LowerWavePeriodLimit", "waveperiod", 0),
    ("UpperWavePeriodLimit", "to", 0),
    ("CentralWaveNumber", "wavenumber", 0),
];

/// ecCodes' `stepType` for a code of table 4.10.
pub(super) fn statistic(code: i64) -> String {
    const NAMES: [&str; 12] =
        ["avg", "accum", "max", "min", "diff", "rms", "sd", "cov", "sdiff", "ratio", "stdanom", "sum"];
    match code {
        0..12 => NAMES[code as usize].to_owned(),
        100 => "severity".to_owned(),
        101 => "mode".to_owned(),
        102 => "index".to_owned(),
        255 => "instant".to_owned(),
        _ => format!("statistic{code}"),
    }
}

/// The suffixes of a field, apart from those that the `definition` of its name already implies.
pub(super) fn suffixes(keys: &Keys, definition: Option<Entry>) -> Vec<String> {
    let demanded = |key: &str| {
        let alias = if key == "constituentType" { "aerosolType" } else { key };
        definition.and_then(|definition| definition.demands(key).or(definition.demands(alias)))
    };
    let open = |key: &str| keys.get(key).filter(|_| demanded(key).is_none());
    let mut suffixes = Vec::new();

    let statistics: Vec<_> = keys.all("typeOfStatisticalProcessing").map(statistic).collect();
    let implied = demanded("typeOfStatisticalProcessing").map_or(0, |codes| codes.split(',').count());
    if implied < statistics.len() && statistics != ["accum"] {
        suffixes.extend(statistics.into_iter().filter(|name| name != "instant"));
    }
    suffixes.extend(open("statisticalProcess").map(|code| format!("area_{}", statistic(code))));
    suffixes.extend(ensemble_statistic(keys));
    if demanded("scaledValueOfLowerLimit").or(demanded("scaledValueOfUpperLimit")).is_none() {
        suffixes.extend(probability(keys));
    }
    if matches!(open("typeOfGeneratingProcess"), Some(6 | 7)) || keys.get("productDefinitionTemplateNumber") == Some(7)
    {
        suffixes.push("error".to_owned());
    }
    for (key, label) in NUMBERED {
        let absent = if key == "constituentType" {
            65535
        } else if label == "source" {
            255
        } else {
            -1
        };
        suffixes.extend(open(key).filter(|&value| value != absent).map(|value| format!("{label}{value}")));
    }
    for (key, label, shift) in MEASURED {
        let value =
            keys.scaled(key, shift).filter(|&value| value != 0.0 && open(&format!("scaledValueOf{key}")).is_some());
        suffixes.extend(value.map(|value| format!("{label}{}", in_a_name(value))));
    }
    suffixes
}

/// Code table 4.7. Edition 1 says as much only through the type of data in ECMWF's local section.
fn ensemble_statistic(keys: &Keys) -> Option<String> {
    let code = keys.get("derivedForecast").or(match keys.get("marsType") {
        Some(17) if keys.get("edition") == Some(1) => Some(0),
        Some(18) if keys.get("edition") == Some(1) => Some(4),
        _ => None,
    })?;
    Some(match code {
        0 => "mean".to_owned(),
        1 => "weighted_mean".to_owned(),
        2 => "ens_sd".to_owned(),
        4 => "spread".to_owned(),
        8 => "ens_min".to_owned(),
        9 => "ens_max".to_owned(),
        _ => format!("derived{code}"),
    })
}

/// Code table 4.9.
fn probability(keys: &Keys) -> Option<String> {
    let limit = |name| keys.scaled(name, 0).map_or("missing".to_owned(), in_a_name);
    Some(match keys.get("probabilityType")? {
        0 => format!("prob_lt_{}", limit("LowerLimit")),
        1 => format!("prob_gt_{}", limit("UpperLimit")),
        2 => format!("prob_{}_to_{}", limit("LowerLimit"), limit("UpperLimit")),
        3 => format!("prob_gt_{}", limit("LowerLimit")),
        4 => format!("prob_lt_{}", limit("UpperLimit")),
        5 => format!("prob_eq_{}", limit("LowerLimit")),
        6 => "prob_above_normal".to_owned(),
        7 => "prob_near_normal".to_owned(),
        8 => "prob_below_normal".to_owned(),
        code => format!("prob{code}_{}_to_{}", limit("LowerLimit"), limit("UpperLimit")),
    })
}

/// −0.25 as `m0p25`.
pub(super) fn in_a_name(value: f64) -> String {
    value.to_string().replace('-', "m").replace('.', "p")
}

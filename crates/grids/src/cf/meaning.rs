//! What each variable of a dataset is: data, a coordinate of some kind, or a description of others.

use std::collections::BTreeSet;
use std::sync::Arc;

use table::ColumnType;

use super::dataset::{Attributes, Dataset, Variable, join_path};
use super::time::{Clock, nanoseconds_in};

/// What a coordinate measures (CF chapter 4).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Time,
    ValidTime,
    Step,
    Member,
    Latitude,
    Longitude,
    /// The `x` or `y` of a projection.
    Projected,
    Other,
}

const LATITUDES: [&str; 7] = ["latitude", "lat", "lats", "xlat", "nav_lat", "xlat_u", "xlat_v"];
const LONGITUDES: [&str; 9] = ["longitude", "lon", "lons", "long", "xlong", "nav_lon", "xlong_u", "xlong_v", "lng"];
const TIMES: [&str; 4] = ["time", "times", "xtime", "time_counter"];
const STEPS: [&str; 6] = ["step", "forecast_period", "lead_time", "leadtime", "prediction_timedelta", "lead"];
const MEMBERS: [&str; 7] = ["number", "realization", "member", "ens", "ensemble", "ensemble_member", "member_id"];
const PROJECTED: [&str; 10] =
    ["x", "y", "rlat", "rlon", "south_north", "west_east", "south_north_stag", "west_east_stag", "easting", "northing"];

impl Meaning {
    /// What a name says on its own, as for a dimension without values.
    pub fn of_name(name: &str) -> Self {
        let name = &*name.to_ascii_lowercase();
        let lists: [(&[&str], Self); 7] = [
            (&LATITUDES, Self::Latitude),
            (&LONGITUDES, Self::Longitude),
            (&TIMES, Self::Time),
            (&["valid_time"], Self::ValidTime),
            (&STEPS, Self::Step),
            (&MEMBERS, Self::Member),
            (&PROJECTED, Self::Projected),
        ];
        lists.iter().find(|(names, _)| names.contains(&name)).map_or(Self::Other, |&(_, meaning)| meaning)
    }

    pub fn of(variable: &Variable) -> Self {
        let text = |name| variable.attributes.text(name).to_ascii_lowercase();
        let (units, standard_name, axis) = (text("units"), text("standard_name"), text("axis"));
        let by_name = Self::of_name(&variable.name);
        let direction = units
            .strip_prefix("degrees")
            .or(units.strip_prefix("degree"))
            .map(|rest| rest.trim_start_matches(['_', ' ']));
        // Some files call an index, a distance or a rotated angle `lat`.
        let in_degrees = units.is_empty() || units.starts_with("deg") || units == "°";
        match (&*standard_name, by_name) {
            (_, Self::Time | Self::ValidTime | Self::Member) if variable.kind == ColumnType::Text => by_name,
            _ if variable.kind == ColumnType::Text => Self::Other,
            ("grid_latitude" | "grid_longitude", _) => Self::Projected,
            (name, _) if name.starts_with("projection_") => Self::Projected,
            _ if matches!(direction, Some("north" | "n")) => Self::Latitude,
            _ if matches!(direction, Some("east" | "e")) => Self::Longitude,
            ("latitude", _) | (_, Self::Latitude) if in_degrees => Self::Latitude,
            ("longitude", _) | (_, Self::Longitude) if in_degrees => Self::Longitude,
            ("forecast_period", _) | (_, Self::Step) if nanoseconds_in(&units).is_some() => Self::Step,
            (_, Self::ValidTime) => Self::ValidTime,
            ("time" | "forecast_reference_time", _) | (_, Self::Time) => Self::Time,
            _ if axis == "t" || Clock::of(&variable.attributes).is_some() => Self::Time,
            _ if units.contains(" since ") && variable.is_axis() => Self::Time,
            ("realization", _) | (_, Self::Member) => Self::Member,
            (_, Self::Projected | Self::Latitude | Self::Longitude) => Self::Projected,
            _ if axis == "x" || axis == "y" => Self::Projected,
            _ => Self::Other,
        }
    }
}

/// `x` or `y`, if the variable is such an axis of a projection.
pub(super) fn projected_axis(variable: &Variable) -> Option<char> {
    if variable.dimensions.len() != 1 || Meaning::of(variable) != Meaning::Projected {
        return None;
    }
    let words = [variable.attributes.text("standard_name"), variable.attributes.text("axis"), &variable.name];
    words.map(str::to_ascii_lowercase).iter().find_map(|word| match word.as_str() {
        "x" | "rlon" | "easting" | "grid_longitude" | "west_east" => Some('x'),
        "y" | "rlat" | "northing" | "grid_latitude" | "south_north" => Some('y'),
        word => word.strip_prefix("projection_")?.chars().next(),
    })
}

pub(super) struct Coordinate {
    pub variable: Arc<Variable>,
    pub meaning: Meaning,
    /// The groups whose variables name it as a coordinate.
    pub named_in: BTreeSet<Arc<str>>,
}

/// The variables of a dataset, without bounds and grid mappings, which only describe others.
pub(super) struct Sorted {
    pub data: Vec<Arc<Variable>>,
    pub coordinates: Vec<Coordinate>,
}

pub(super) fn sort(dataset: &Dataset) -> Sorted {
    let variables = &dataset.variables;
    let places: foldhash::HashMap<String, usize> = variables.iter().map(|it| it.path()).zip(0..).collect();
    let mut named_in = vec![BTreeSet::new(); variables.len()];
    let mut describes = vec![false; variables.len()];
    let owners = variables
        .iter()
        .map(|it| (&it.group, &it.attributes))
        .chain(dataset.groups.iter().map(|(path, it)| (path, it)));
    for (group, attributes) in owners {
        let find = |name: &str| resolve(group, name, &places);
        for place in attributes.text("coordinates").split_whitespace().filter_map(find) {
            named_in[place].insert(group.clone());
        }
        descriptions(attributes).filter_map(find).for_each(|place| describes[place] = true);
    }
    let mut sorted = Sorted { data: Vec::new(), coordinates: Vec::new() };
    for ((variable, named_in), describes) in variables.iter().zip(named_in).zip(describes) {
        let is_mapping = is_grid_mapping(variable) && variable.size() <= 1;
        if (describes || is_mapping) && !(variable.is_axis() && variable.size() > 1) {
            continue;
        }
        let meaning = Meaning::of(variable);
        // Many files never say that their positions and times are coordinates.
        let is_evident = match meaning {
            Meaning::Latitude | Meaning::Longitude => {
                Meaning::of_name(&variable.name) == meaning || !variable.dimensions.is_empty()
            }
            Meaning::Time | Meaning::ValidTime => Meaning::of_name(&variable.name) == meaning,
            _ => false,
        };
        if variable.is_axis() || !named_in.is_empty() || is_evident {
            sorted.coordinates.push(Coordinate { variable: variable.clone(), meaning, named_in });
        } else {
            sorted.data.push(variable.clone());
        }
    }
    sorted
}

pub(super) fn is_grid_mapping(variable: &Variable) -> bool {
    ["grid_mapping_name", "crs_wkt", "spatial_ref"].iter().any(|name| !variable.attributes.text(name).is_empty())
}

/// The names of a variable's bounds and grid mappings. The long form of the latter is `crs: x y`.
fn descriptions(attributes: &Attributes) -> impl Iterator<Item = &str> {
    let mapping = attributes.text("grid_mapping");
    let mappings = mapping
        .split_whitespace()
        .filter_map(move |word| if mapping.contains(':') { word.strip_suffix(':') } else { Some(word) });
    mappings.chain([attributes.text("bounds"), attributes.text("climatology")])
}

/// Finds a variable that one in `group` names, by its path or in the nearest enclosing group (CF section 2.7.1).
fn resolve(mut group: &str, mut name: &str, places: &foldhash::HashMap<String, usize>) -> Option<usize> {
    let parent = |group| str::rsplit_once(group, '/').map_or("", |(parent, _)| parent);
    if let Some(absolute) = name.strip_prefix('/') {
        return places.get(absolute).copied();
    }
    while let Some(rest) = name.strip_prefix("../") {
        (group, name) = (parent(group), rest);
    }
    loop {
        match places.get(&join_path(group, name)) {
            None if !group.is_empty() => group = parent(group),
            found => return found.copied(),
        }
    }
}

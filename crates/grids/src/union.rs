//! The selection that takes all that two others take, and the flags that ask for it.

use crate::{Geometry, Selection};

impl Selection {
    /// The least selection that takes the variables, places and levels of both. It has the dates and sites of `self`.
    ///
    /// It is `None` if they read the same values in different ways, or if only one has sites.
    pub fn union(&self, other: &Self) -> Option<Self> {
        let ours = &self.options;
        let theirs = &other.options;
        let reads_alike = ours.decode_times == theirs.decode_times
            && ours.mask_and_scale == theirs.mask_and_scale
            && ours.nodata == theirs.nodata
            && self.grid_file == other.grid_file
            && self.interpolation == other.interpolation
            && self.regions == other.regions
            && self.periods == other.periods
            && self.sites.is_empty() == other.sites.is_empty();
        if !reads_alike {
            return None;
        }

        let mut union = self.clone();
        union.variables = both_lists(&self.variables, &other.variables);
        union.levels = both_lists(&self.levels, &other.levels);
        union.steps = both_lists(&self.steps, &other.steps);
        union.members = both_lists(&self.members, &other.members);
        union.labels = self.labels.union(&other.labels)?;
        union.merge |= other.merge;
        union.area = self.area.zip(other.area).map(|(ours, theirs)| ours.union(theirs));
        if self.geometry == Geometry::None || other.geometry == Geometry::Polygon {
            union.geometry = other.geometry;
        }
        union.options.group.take_if(|_| ours.group != theirs.group);
        union.options.drop_variables.retain(|name| theirs.drop_variables.contains(name));
        union.options.filter_by_keys.retain(|key, _| theirs.filter_by_keys.contains_key(key));
        for (key, values) in &mut union.options.filter_by_keys {
            *values = both_lists(values, &theirs.filter_by_keys[key]);
        }
        Some(union)
    }

    /// Whether a file's headers are read in the same way for both, so that one [`FileIndex`](crate::FileIndex) serves.
    pub fn indexes_like(&self, other: &Self) -> bool {
        self.options == other.options
            && self.labels == other.labels
            && self.grib_layout == other.grib_layout
            && self.grid_file == other.grid_file
            && self.start_time_tag == other.start_time_tag
            && self.end_time_tag == other.end_time_tag
    }

    /// What to change on the command line of `before` to get this selection, each as a phrase.
    pub fn flags_after(&self, before: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        let mut change = |flag: &str, differs: bool, value: String| {
            if differs {
                changes.push(if value.is_empty() { format!("no --{flag}") } else { format!("--{flag} {value}") });
            }
        };
        let text = |value: Option<&dyn ToString>| value.map(ToString::to_string).unwrap_or_default();
        change("variables", self.variables != before.variables, words(&self.variables));
        change("levels", self.levels != before.levels, words(&self.levels));
        change("steps", self.steps != before.steps, words(&self.steps));
        change("members", self.members != before.members, words(&self.members));
        let constants: Vec<_> = self.labels.constants.iter().map(|(name, value)| format!("{name}={value}")).collect();
        change("label", self.labels.constants != before.labels.constants, words(&constants));
        change("attributes", self.labels.attributes != before.labels.attributes, words(&self.labels.attributes));
        let pattern = self.labels.path_pattern.as_ref().map(|pattern| format!("'{pattern}'")).unwrap_or_default();
        change("path_pattern", self.labels.path_pattern != before.labels.path_pattern, pattern);
        change("area", self.area != before.area, text(self.area.as_ref().map(|area| area as _)));
        change("geometry", self.geometry != before.geometry, format!("{:?}", self.geometry).to_lowercase());
        change("start_date", self.dates.start != before.dates.start, text(self.dates.start.as_ref().map(|it| it as _)));
        change("end_date", self.dates.end != before.dates.end, text(self.dates.end.as_ref().map(|it| it as _)));
        change("xarray_open_dataset_kwargs", self.options != before.options, self.selecting_kwargs());
        changes
    }

    fn selecting_kwargs(&self) -> String {
        let mut kwargs = serde_json::json!({
            "filter_by_keys": self.options.filter_by_keys,
            "drop_variables": self.options.drop_variables,
            "group": self.options.group,
        });
        let kwargs = kwargs.as_object_mut().expect("it is an object");
        kwargs.retain(|_, value| !matches!(value.to_string().as_str(), "{}" | "[]" | "null"));
        if kwargs.is_empty() { String::new() } else { format!("'{}'", serde_json::Value::from(kwargs.clone())) }
    }
}

fn words(values: &[impl ToString]) -> String {
    values.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

/// An empty list stands for everything.
fn both_lists<T: Clone + PartialEq>(ours: &[T], theirs: &[T]) -> Vec<T> {
    if ours.is_empty() || theirs.is_empty() {
        return Vec::new();
    }
    theirs.iter().chain(ours.iter().filter(|value| !theirs.contains(value))).cloned().collect()
}

//! The name of a table.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A table's project, dataset and own name. None of them can end a quoted name in SQL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableName {
    pub(super) project: String,
    pub(super) dataset: String,
    pub(super) table: String,
}

impl TableName {
    /// Reads `project.dataset.table`, `project:dataset.table`, or `dataset.table` in the `default` project.
    pub fn parse(text: &str, default: Option<&str>) -> Option<Self> {
        let (rest, table) = text.rsplit_once('.')?;
        let (project, dataset) = rest.rsplit_once(['.', ':']).or(default.map(|project| (project, rest)))?;
        let has_only = |name: &str, is_allowed: fn(char) -> bool| !name.is_empty() && name.chars().all(is_allowed);
        // Only a project of an organisation, `example.com:project`, has a dot.
        let is_valid = has_only(project, |c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
            && (project.contains(':') || !project.contains('.'))
            && has_only(dataset, |c| c.is_ascii_alphanumeric() || c == '_')
            && has_only(table, |c| c.is_alphanumeric() || "_- ".contains(c));
        is_valid.then(|| Self { project: project.to_owned(), dataset: dataset.to_owned(), table: table.to_owned() })
    }

    /// The project that holds it.
    pub fn project(&self) -> &str {
        &self.project
    }

    /// Its dataset, as `project:dataset`.
    pub fn dataset(&self) -> String {
        format!("{}:{}", self.project, self.dataset)
    }

    /// The table of the same dataset whose name is this one's after `prefix`.
    pub fn with_prefix(&self, prefix: &'static str) -> Self {
        Self { table: format!("{prefix}{}", self.table), ..self.clone() }
    }

    /// As a request names it.
    pub fn reference(&self) -> Value {
        json!({ "projectId": self.project, "datasetId": self.dataset, "tableId": self.table })
    }

    pub(super) fn path(&self) -> [&str; 5] {
        [&self.project, "datasets", &self.dataset, "tables", &self.table]
    }
}

impl std::fmt::Display for TableName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}.{}", self.project, self.dataset, self.table)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_name() {
        let parse = |text, default| TableName::parse(text, default).map(|name| name.to_string());
        for text in ["p-1.d.t", "p-1:d.t", "d.t"] {
            assert_eq!(parse(text, Some("p-1")).unwrap(), "p-1.d.t");
        }
        assert_eq!(parse("example.com:p:d.t", None).unwrap(), "example.com:p.d.t");
        for text in ["d.t", "a.b.c.d", "p..t", "p.d-1.t", "p.d.t`", "p.d."] {
            assert_eq!(parse(text, None), None, "{text}");
        }
    }
}

//! The name of a table.

use google_cloud_bigquery_v2::model::TableReference;
use serde::{Deserialize, Serialize};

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
        let (project, dataset) = match rest.rsplit_once(['.', ':']) {
            Some(project_and_dataset) => project_and_dataset,
            None => (default?, rest),
        };
        if !is_project_name(project) || !is_dataset_name(dataset) || !is_table_name(table) {
            return None;
        }
        Some(Self { project: project.to_owned(), dataset: dataset.to_owned(), table: table.to_owned() })
    }

    /// The project that holds it.
    pub fn project(&self) -> &str {
        &self.project
    }

    /// Its dataset, as `project:dataset`.
    pub fn dataset(&self) -> String {
        format!("{}:{}", self.project, self.dataset)
    }

    /// The table of the same dataset whose name is `prefix` followed by this one's.
    pub fn with_prefix(&self, prefix: &'static str) -> Self {
        Self { table: format!("{prefix}{}", self.table), ..self.clone() }
    }

    /// The table beside it that has this suffix.
    pub fn with_suffix(&self, suffix: &'static str) -> Self {
        Self { table: format!("{}{suffix}", self.table), ..self.clone() }
    }

    /// How the body of a request names it.
    pub(super) fn reference(&self) -> TableReference {
        TableReference::new().set_project_id(&self.project).set_dataset_id(&self.dataset).set_table_id(&self.table)
    }
}

impl std::fmt::Display for TableName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}.{}", self.project, self.dataset, self.table)
    }
}

fn is_project_name(name: &str) -> bool {
    // Only a project of an organisation, `example.com:project`, has a dot.
    let has_stray_dot = name.contains('.') && !name.contains(':');
    consists_of(name, |c| c.is_ascii_alphanumeric() || "-_.:".contains(c)) && !has_stray_dot
}

fn is_dataset_name(name: &str) -> bool {
    consists_of(name, |c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_table_name(name: &str) -> bool {
    consists_of(name, |c| c.is_alphanumeric() || "_- ".contains(c))
}

fn consists_of(name: &str, is_allowed: fn(char) -> bool) -> bool {
    !name.is_empty() && name.chars().all(is_allowed)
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

    #[test]
    fn no_part_can_end_a_quoted_name_or_a_segment_of_a_path() {
        for character in ['`', '\\', '\n', '/', '\'', '$'] {
            for text in [format!("p{character}.d.t"), format!("p.d{character}.t"), format!("p.d.t{character}")] {
                assert_eq!(TableName::parse(&text, None), None, "{text}");
            }
            assert_eq!(TableName::parse("d.t", Some(&format!("p{character}"))), None);
        }
    }

    #[test]
    fn each_form_that_requests_use() {
        let name = TableName::parse("example.com:p.d.météo 1-a", Some("unused")).unwrap();
        assert_eq!(name.dataset(), "example.com:p:d");
        let TableReference { project_id, dataset_id, table_id, .. } = name.with_prefix("_log_").reference();
        assert_eq!([project_id, dataset_id, table_id], ["example.com:p", "d", "_log_météo 1-a"]);
    }
}

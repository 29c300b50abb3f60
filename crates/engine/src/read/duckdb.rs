//! Finds what a query wants of the table `weather`, from the syntax tree that DuckDB's `json_serialize_sql` gives.
//!
//! Whatever is not understood wants everything, so another release of DuckDB can only make a query slower.

use std::path::Path;

use serde_json::Value as Json;
use table::Schema;

use super::{Condition, Wanted};
use crate::Result;
use crate::inspect::loaded::WEATHER;
use crate::inspect::views::{glob_of_file, read_parquet, text_literal};

impl Wanted {
    /// The statement that makes DuckDB give the syntax tree of `query`, without running that.
    pub fn statement_for_syntax_tree(query: &str) -> String {
        format!("SELECT json_serialize_sql({}, skip_null := true, skip_empty := true)::TEXT", text_literal(query))
    }

    /// What the query with this syntax tree wants of a table that has these columns, and that it calls `weather`.
    pub fn of_syntax_tree(json: &str, table: &Schema) -> Self {
        let tree: Json = serde_json::from_str(json).unwrap_or_default();
        let mut nodes = Vec::new();
        add_nodes(&tree, &mut nodes);
        // `query` and `query_table` take further SQL as text.
        let runs_text = nodes
            .iter()
            .any(|node| node["function_name"].as_str().is_some_and(|name| name.to_lowercase().starts_with("query")));
        if tree["error"] != false || runs_text {
            return Self::default();
        }

        let uses: Vec<_> = nodes
            .iter()
            .copied()
            .filter(|node| node["type"] == "BASE_TABLE" && is(&node["table_name"], WEATHER))
            .collect();
        let is_renamed = uses.iter().any(|node| !node["column_name_alias"].is_null());
        if uses.is_empty() || is_renamed {
            return Self::default();
        }
        Self { columns: columns(&nodes, &uses, table), condition: condition(&nodes, &uses, table).unwrap_or_default() }
    }

    /// The statements that make `weather` a view of the Parquet file to which it has been written.
    ///
    /// The view names the other columns of the table too, so that DuckDB can suggest one for a misspelt name.
    pub fn view_of_parquet(&self, file: &Path, table: &Schema) -> Result<String> {
        let (written, _) = self.in_table(table)?;
        let others = table.columns().iter().filter(|column| written.named(&column.name).is_none());
        let others: String = others
            .map(|column| format!(", error('this column was not read') AS \"{}\"", column.name.replace('"', "\"\"")))
            .collect();
        let rows = read_parquet(&glob_of_file(file), false);
        Ok(format!("SET TimeZone = 'UTC'; CREATE VIEW {WEATHER} AS SELECT *{others} {rows};"))
    }
}

fn add_nodes<'a>(node: &'a Json, nodes: &mut Vec<&'a Json>) {
    nodes.push(node);
    let children = node.as_array().into_iter().flatten().chain(node.as_object().into_iter().flat_map(|it| it.values()));
    children.for_each(|child| add_nodes(child, nodes));
}

fn is(name: &Json, wanted: &str) -> bool {
    name.as_str().is_some_and(|name| name.eq_ignore_ascii_case(wanted))
}

/// The name by which a query knows one of its uses of the table.
fn alias_of(table: &Json) -> &str {
    table["alias"].as_str().unwrap_or(WEATHER)
}

/// Any word of the query may name a column. It is `None` if the query can use columns without naming them.
fn columns(nodes: &[&Json], uses: &[&Json], table: &Schema) -> Option<Vec<String>> {
    let takes_all = |node: &&Json| {
        let last_name = node["column_names"].as_array().and_then(|names| names.last());
        let is_whole_row = last_name.is_some_and(|name| uses.iter().any(|table| is(name, alias_of(table))));
        is_whole_row
            || node["class"] == "STAR"
            || node["class"] == "POSITIONAL_REFERENCE"
            || node["ref_type"] == "NATURAL"
    };
    if nodes.iter().any(takes_all) {
        return None;
    }
    let words = nodes.iter().filter_map(|node| node.as_str());
    Some(words.filter_map(|word| table.named(word)).map(|column| column.name.clone()).collect())
}

/// That of the `WHERE` that the table's only use is directly under.
fn condition(nodes: &[&Json], uses: &[&Json], table: &Schema) -> Option<Condition> {
    let [only_use] = uses else { return None };
    let is_shadowed = nodes
        .iter()
        .any(|node| is(&node["key"], WEATHER) || is(&node["ctename"], WEATHER) || is(&node["cte_name"], WEATHER));
    let select =
        nodes.iter().find(|node| node["type"] == "SELECT_NODE" && is_joined_in(only_use, &node["from_table"]))?;
    let is_sampled = !select["sample"].is_null() || !only_use["sample"].is_null();
    (!is_shadowed && !is_sampled)
        .then(|| Translator { alias: alias_of(only_use), table }.condition(&select["where_clause"]))
}

/// Leaving out rows of the table changes no other row of an inner join.
fn is_joined_in(table: &Json, from: &Json) -> bool {
    let is_inner = from["join_type"] == "INNER" && (from["ref_type"] == "REGULAR" || from["ref_type"] == "CROSS");
    std::ptr::eq(table, from) || is_inner && (is_joined_in(table, &from["left"]) || is_joined_in(table, &from["right"]))
}

struct Translator<'a> {
    alias: &'a str,
    table: &'a Schema,
}

impl Translator<'_> {
    fn condition(&self, node: &Json) -> Condition {
        let children = || node["children"].as_array().into_iter().flatten();
        let (left, right) = (&node["left"], &node["right"]);
        match node["type"].as_str().unwrap_or_default() {
            "CONJUNCTION_AND" => Condition::And(children().map(|child| self.condition(child)).collect()),
            "CONJUNCTION_OR" => Condition::Or(children().map(|child| self.condition(child)).collect()),
            "OPERATOR_IS_NULL" => self.column(&node["children"][0]).map(Condition::IsNull).unwrap_or_default(),
            "OPERATOR_IS_NOT_NULL" => self.between(&node["children"][0], None, None),
            "COMPARE_BETWEEN" => self.between(&node["input"], Some(&node["lower"]), Some(&node["upper"])),
            "COMPARE_IN" => Condition::Or(
                children().skip(1).map(|it| self.between(&node["children"][0], Some(it), Some(it))).collect(),
            ),
            "COMPARE_EQUAL" => Condition::And(vec![
                self.between(left, Some(right), Some(right)),
                self.between(right, Some(left), Some(left)),
            ]),
            "COMPARE_LESSTHAN" | "COMPARE_LESSTHANOREQUALTO" => self.at_most(left, right),
            "COMPARE_GREATERTHAN" | "COMPARE_GREATERTHANOREQUALTO" => self.at_most(right, left),
            _ => Condition::Unknown,
        }
    }

    /// Either side may be the column.
    fn at_most(&self, lesser: &Json, greater: &Json) -> Condition {
        Condition::And(vec![self.between(lesser, None, Some(greater)), self.between(greater, Some(lesser), None)])
    }

    fn between(&self, column: &Json, least: Option<&Json>, greatest: Option<&Json>) -> Condition {
        let bound = |node: Option<&Json>| node.map_or(Some(Json::Null), constant);
        let between = || Some(Condition::Between(self.column(column)?, bound(least)?, bound(greatest)?));
        between().unwrap_or_default()
    }

    fn column(&self, node: &Json) -> Option<String> {
        let name = match &node["column_names"].as_array()?[..] {
            [name] => name,
            [table, name] if is(table, self.alias) => name,
            _ => return None,
        };
        Some(self.table.named(name.as_str()?)?.name.clone())
    }
}

/// A number or a text, or a time whose type does not change what its text says.
fn constant(node: &Json) -> Option<Json> {
    if node["class"] == "CAST" {
        let text = constant(&node["child"])?;
        let after_date = text.as_str()?.get("2020-01-31".len()..)?;
        let is_unchanged = match node["type_expr"]["type_name"].as_str()?.to_uppercase().as_str() {
            "DATE" => after_date.is_empty(),
            "TIMESTAMP" => !after_date.contains(['+', '-']),
            name => name == "TIMESTAMPTZ",
        };
        return is_unchanged.then_some(text);
    }
    let text = node["literal"]["text"].as_str()?;
    match node["literal"]["kind"].as_str()? {
        "STRING" => Some(text.into()),
        "INTEGER" | "NUMERIC" => serde_json::Number::from_f64(text.parse().ok()?).map(Json::Number),
        _ => None,
    }
}

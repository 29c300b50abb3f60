//! Reading, making and widening tables.

use std::time::Duration;

use net::{Error, ErrorKind, Result};
use reqwest::Method;
use reqwest::header::IF_MATCH;
use serde_json::{Value, json};

use super::client::Client;
use super::columns::Type;
use super::name::TableName;

const MAX_DESCRIPTION_LENGTH: usize = 1024;

/// A table as it was when it was read.
pub struct Table(Value);

/// A column of a table.
pub struct Column {
    /// Its name, which is the same in any letter case.
    pub name: String,
    /// Its type.
    pub kind: Type,
    /// Whether it may hold NULL, and is no array.
    pub is_nullable: bool,
    /// What it holds.
    pub description: String,
}

impl Column {
    fn from_json(field: &Value) -> Self {
        let text = |key: &str| field[key].as_str().unwrap_or_default();
        Self {
            name: text("name").to_owned(),
            kind: Type::named(text("type")),
            is_nullable: matches!(field["mode"].as_str(), None | Some("NULLABLE")),
            description: text("description").to_owned(),
        }
    }

    fn to_json(&self) -> Value {
        let description: String = self.description.chars().take(MAX_DESCRIPTION_LENGTH).collect();
        json!({ "name": self.name, "type": self.kind.to_string(), "mode": "NULLABLE", "description": description })
    }
}

impl Table {
    /// When it was made, in milliseconds since 1970. That tells it from an earlier table of its name.
    pub fn created(&self) -> &str {
        self.0["creationTime"].as_str().unwrap_or_default()
    }

    /// Whether it is a table, and no view or the like.
    pub fn is_table(&self) -> bool {
        self.0["type"].as_str().is_none_or(|kind| kind == "TABLE")
    }

    /// Whether BigQuery will delete it at some time.
    pub fn expires(&self) -> bool {
        self.0["expirationTime"].is_string()
    }

    /// Whether it has a label with this key.
    pub fn has_label(&self, key: &str) -> bool {
        self.0["labels"][key].is_string()
    }

    /// How old a partition gets before BigQuery deletes it, if it does.
    pub fn partition_lifetime(&self) -> Option<Duration> {
        self.0["timePartitioning"]["expirationMs"].as_str()?.parse().ok().map(Duration::from_millis)
    }

    /// The column and the unit (`HOUR`, `DAY`, `MONTH` or `YEAR`) by which it is partitioned, if it is by time.
    pub fn partitioning(&self) -> Option<(&str, &str)> {
        let partitioning = &self.0["timePartitioning"];
        Some((partitioning["field"].as_str()?, partitioning["type"].as_str().unwrap_or("DAY")))
    }

    /// The columns by which it is clustered, in order.
    pub fn clustering(&self) -> Vec<&str> {
        let names = self.0["clustering"]["fields"].as_array().into_iter().flatten();
        names.filter_map(Value::as_str).collect()
    }

    /// Its query, if it is a view.
    pub fn view_query(&self) -> Option<&str> {
        self.0["view"]["query"].as_str()
    }

    /// Its columns, in order.
    pub fn columns(&self) -> Vec<Column> {
        self.fields().iter().map(Column::from_json).collect()
    }

    fn fields(&self) -> &[Value] {
        self.0["schema"]["fields"].as_array().map_or(&[], Vec::as_slice)
    }
}

impl Client {
    /// The table, if there is one.
    pub fn table(&self, name: &TableName) -> Result<Option<Table>> {
        Error::unless(ErrorKind::Missing, self.get_table(name))
    }

    fn get_table(&self, name: &TableName) -> Result<Table> {
        self.get(&name.path()).map(Table)
    }

    /// Makes a table with these further `settings`, unless it exists, and returns what there then is.
    pub fn create_table(&self, name: &TableName, columns: &[Column], mut settings: Value) -> Result<Table> {
        settings["tableReference"] = name.reference();
        settings["schema"] = json!({ "fields": columns.iter().map(Column::to_json).collect::<Vec<_>>() });

        let created = self.post(&[&name.project, "datasets", &name.dataset, "tables"], &settings);
        Error::unless(ErrorKind::Conflict, created)?;
        self.get_table(name)
    }

    /// Makes a view, or gives one that exists this query and this description.
    pub fn set_view(&self, name: &TableName, sql: &str, description: &str) -> Result<()> {
        let view = json!({ "query": sql, "useLegacySql": false });
        let body = json!({ "tableReference": name.reference(), "view": view, "description": description });
        let created = self.post(&[&name.project, "datasets", &name.dataset, "tables"], &body);
        if Error::unless(ErrorKind::Conflict, created)?.is_none() {
            self.call(self.request(Method::PATCH, &name.path())?.json(&body))?;
        }
        Ok(())
    }

    /// Changes some settings of a table. One that is null is removed.
    pub fn change_table(&self, name: &TableName, settings: &Value) -> Result<()> {
        self.call(self.request(Method::PATCH, &name.path())?.json(settings))?;
        Ok(())
    }

    /// Adds columns, unless the table has changed since it was read, and returns what there then is.
    pub fn add_columns(&self, name: &TableName, table: &Table, columns: &[Column]) -> Result<Table> {
        let fields: Vec<_> = table.fields().iter().cloned().chain(columns.iter().map(Column::to_json)).collect();
        let body = json!({ "schema": { "fields": fields } });
        let etag = table.0["etag"].as_str().unwrap_or("*");

        let request = self.request(Method::PATCH, &name.path())?.header(IF_MATCH, etag).json(&body);
        Error::unless(ErrorKind::Conflict, self.call(request))?;
        self.get_table(name)
    }

    /// Whether the caller may add rows to the table. If that cannot be told, it is taken to be so.
    pub fn may_append_to(&self, name: &TableName) -> Result<bool> {
        const PERMISSION: &str = "bigquery.tables.updateData";
        let method = format!("{}:testIamPermissions", name.table);
        let request = self.request(Method::POST, &[&name.project, "datasets", &name.dataset, "tables", &method])?;

        match self.call(request.json(&json!({ "permissions": [PERMISSION] }))) {
            Ok(granted) => Ok(granted["permissions"][0] == PERMISSION),
            Err(error) if error.kind == ErrorKind::Transient => Err(error),
            Err(_) => Ok(true),
        }
    }
}

//! Reading, making and widening tables.

use std::time::Duration;

use google_cloud_bigquery_v2::builder::table_service::PatchTable;
use google_cloud_bigquery_v2::model::{
    self, Clustering, TableFieldSchema, TableSchema, TimePartitioning, ViewDefinition,
};
use google_cloud_gax::options::RequestOptionsBuilder;
use net::{Error, ErrorKind, Result};
use reqwest::Method;
use reqwest::header::{HeaderValue, IF_MATCH};
use serde_json::{Value, json};

use super::client::{Client, call};
use super::columns::Type;
use super::name::TableName;

const MAX_DESCRIPTION_LENGTH: usize = 1024;

/// A table as it was when it was read.
pub struct Table(model::Table);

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

/// What a new table has besides its columns.
#[derive(Default)]
pub struct TableSettings {
    /// What it holds.
    pub description: Option<String>,
    /// The column and the unit by which it is partitioned, as [`Table::partitioning`] gives them.
    pub partitioning: Option<(String, String)>,
    /// The columns by which it is clustered, in order.
    pub clustering: Vec<String>,
}

impl Column {
    fn from_field(field: &TableFieldSchema) -> Self {
        Self {
            name: field.name.clone(),
            kind: Type::named(&field.r#type),
            is_nullable: matches!(field.mode.as_str(), "" | "NULLABLE"),
            description: field.description.clone().unwrap_or_default(),
        }
    }

    fn to_field(&self) -> TableFieldSchema {
        let description: String = self.description.chars().take(MAX_DESCRIPTION_LENGTH).collect();
        let field = TableFieldSchema::new().set_name(&self.name).set_type(self.kind.to_string());
        field.set_mode("NULLABLE").set_description(description)
    }
}

impl Table {
    /// When it was made, in milliseconds since 1970. That tells it from an earlier table of its name.
    pub fn created(&self) -> String {
        self.0.creation_time.to_string()
    }

    /// Whether it is a table, and no view or the like.
    pub fn is_table(&self) -> bool {
        matches!(self.0.r#type.as_str(), "" | "TABLE")
    }

    /// Whether BigQuery will delete it at some time.
    pub fn expires(&self) -> bool {
        self.0.expiration_time.is_some()
    }

    /// Whether it has a label with this key.
    pub fn has_label(&self, key: &str) -> bool {
        self.0.labels.contains_key(key)
    }

    /// How old a partition gets before BigQuery deletes it, if it does.
    pub fn partition_lifetime(&self) -> Option<Duration> {
        self.0.time_partitioning.as_ref()?.expiration_ms?.try_into().ok().map(Duration::from_millis)
    }

    /// The column and the unit (`HOUR`, `DAY`, `MONTH` or `YEAR`) by which it is partitioned, if it is by time.
    pub fn partitioning(&self) -> Option<(&str, &str)> {
        let TimePartitioning { field, r#type: unit, .. } = self.0.time_partitioning.as_ref()?;
        Some((field.as_ref()?, if unit.is_empty() { "DAY" } else { unit }))
    }

    /// The columns by which it is clustered, in order.
    pub fn clustering(&self) -> &[String] {
        self.0.clustering.as_ref().map_or(&[], |clustering| &clustering.fields)
    }

    /// Its query, if it is a view.
    pub fn view_query(&self) -> Option<&str> {
        Some(&self.0.view.as_ref()?.query)
    }

    /// Its columns, in order.
    pub fn columns(&self) -> Vec<Column> {
        self.fields().iter().map(Column::from_field).collect()
    }

    fn fields(&self) -> &[TableFieldSchema] {
        self.0.schema.as_ref().map_or(&[], |schema| &schema.fields)
    }
}

impl Client {
    /// The table, if there is one.
    pub fn table(&self, name: &TableName) -> Result<Option<Table>> {
        Error::unless(ErrorKind::Missing, self.get_table(name))
    }

    fn get_table(&self, TableName { project, dataset, table }: &TableName) -> Result<Table> {
        let request = self.tables.get_table().set_project_id(project).set_dataset_id(dataset).set_table_id(table);
        call(request, |request| request.send()).map(Table)
    }

    /// Returns false if there is a table of this name already.
    fn insert_table(&self, name: &TableName, table: model::Table) -> Result<bool> {
        let request = self.tables.insert_table().set_project_id(&name.project).set_dataset_id(&name.dataset);
        let inserted = call(request.set_table(table.set_table_reference(name.reference())), |request| request.send());
        Ok(Error::unless(ErrorKind::Conflict, inserted)?.is_some())
    }

    fn patch_request(&self, TableName { project, dataset, table }: &TableName, changes: model::Table) -> PatchTable {
        let request = self.tables.patch_table().set_project_id(project).set_dataset_id(dataset).set_table_id(table);
        request.set_table(changes)
    }

    /// Makes a table, unless it exists, and returns what there then is.
    pub fn create_table(&self, name: &TableName, columns: &[Column], settings: TableSettings) -> Result<Table> {
        let TableSettings { description, partitioning, clustering } = settings;
        let partitioning = partitioning.map(|(column, unit)| TimePartitioning::new().set_field(column).set_type(unit));
        let clustering = (!clustering.is_empty()).then(|| Clustering::new().set_fields(clustering));
        let table = model::Table::new()
            .set_schema(TableSchema::new().set_fields(columns.iter().map(Column::to_field)))
            .set_or_clear_description(description)
            .set_or_clear_time_partitioning(partitioning)
            .set_or_clear_clustering(clustering);
        self.insert_table(name, table)?;
        self.get_table(name)
    }

    /// Makes a view, or gives one that exists this query and this description.
    pub fn set_view(&self, name: &TableName, sql: &str, description: &str) -> Result<()> {
        let definition = ViewDefinition::new().set_query(sql).set_use_legacy_sql(false);
        let view = model::Table::new().set_view(definition).set_description(description);
        if !self.insert_table(name, view.clone())? {
            call(self.patch_request(name, view.set_table_reference(name.reference())), |request| request.send())?;
        }
        Ok(())
    }

    /// Adds a label, and keeps the others.
    pub fn add_label(&self, name: &TableName, key: &str, value: &str) -> Result<()> {
        call(self.patch_request(name, model::Table::new().set_labels([(key, value)])), |request| request.send())?;
        Ok(())
    }

    /// Adds columns, unless the table has changed since it was read, and returns what there then is.
    pub fn add_columns(&self, name: &TableName, table: &Table, columns: &[Column]) -> Result<Table> {
        let fields = table.fields().iter().cloned().chain(columns.iter().map(Column::to_field));
        let mut request =
            self.patch_request(name, model::Table::new().set_schema(TableSchema::new().set_fields(fields)));
        if let Some(etag) = HeaderValue::from_str(&table.0.etag).ok().filter(|etag| !etag.is_empty()) {
            request = request.with_custom_header(IF_MATCH, etag);
        }
        Error::unless(ErrorKind::Conflict, call(request, |request| request.send()))?;
        self.get_table(name)
    }

    /// Keeps the table for good. That takes a null, which Google's client cannot send.
    pub fn remove_expiry(&self, name: &TableName) -> Result<()> {
        self.call_by_hand(Method::PATCH, name, "", &json!({ "expirationTime": null }))?;
        Ok(())
    }

    /// Whether the caller may add rows to the table. If that cannot be told, it is taken to be so.
    pub fn may_append_to(&self, name: &TableName) -> Result<bool> {
        const PERMISSION: &str = "bigquery.tables.updateData";
        // Google's client lacks this call.
        match self.call_by_hand(Method::POST, name, ":testIamPermissions", &json!({ "permissions": [PERMISSION] })) {
            Ok(granted) => Ok(granted["permissions"][0] == PERMISSION),
            Err(error) if error.kind == ErrorKind::Transient => Err(error),
            Err(_) => Ok(true),
        }
    }

    /// `verb` is empty, or a custom method of the table.
    fn call_by_hand(&self, method: Method, name: &TableName, verb: &str, body: &Value) -> Result<Value> {
        let last = format!("{}{verb}", name.table);
        let path = ["bigquery", "v2", "projects", &name.project, "datasets", &name.dataset, "tables", &last];
        net::wait(self.service.call(self.service.request(method, &path)?.json(body)))
    }
}

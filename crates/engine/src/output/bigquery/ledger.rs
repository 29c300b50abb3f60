//! The log of a BigQuery table, which is a table beside it.
//!
//! Each entry is added by a job whose id follows from the entry's number. BigQuery runs one job under each id, so only
//! one run gets each number. The checkpoint after entry N is stored under the number -N.
//!
//! The job of an entry also adds its version records for the view. They are under the number 0, as lists in JSON.

use std::collections::BTreeMap;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use gcp::bigquery::{Client, Column, Job, JobConfiguration, Table, TableName, TableSettings, Type};
use net::ErrorKind;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::{Digest, Location};
use table::ColumnType;

use super::jobs;
use super::versions::VersionRecord;
use crate::Result;
use crate::format_version::{self, FORMAT_VERSION};
use crate::log::{Snapshot, StoredCommit};

const PREFIX: &str = "_weather_mv_";
/// A table has a label with this key once it has a ledger.
pub(super) const LABEL: &str = "weather_mv_ledger";
/// An entry is cut into rows of this size, which fit a request and a page of results.
const PIECE_BYTES: usize = 4 << 20;
const RECORDS_PER_ROW: usize = 1000;
const COLUMNS: [(&str, ColumnType, &str); 5] = [
    ("table_created", ColumnType::Text, "Tells the table from earlier ones of its name"),
    ("entry", ColumnType::Int64, "The number of the entry"),
    ("writer", ColumnType::Text, "Tells the entry from a rival's"),
    ("piece", ColumnType::Int64, "The position of this piece in the entry"),
    ("json", ColumnType::Text, "A piece of the entry's JSON"),
];

/// `C` is the type of its commit.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry<C> {
    #[serde(flatten)]
    pub past: Past,
    pub load: Option<Load<C>>,
}

/// What an entry says of the entries before it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Past {
    /// Which parts of the last load have reached the table. BigQuery itself forgets jobs after six months.
    pub outcome: Option<Vec<bool>>,
    /// Whether the table had been emptied, so that earlier loads are void.
    pub starts_afresh: bool,
}

/// A load that is committed. Whoever finds it without an outcome finishes its delivery.
#[derive(Serialize, Deserialize)]
pub(super) struct Load<C> {
    #[serde(alias = "record")]
    pub commit: C,
    #[serde(flatten)]
    pub delivery: Delivery,
}

/// How the parts of a commit get into the table.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Delivery {
    /// The folder of its stagings.
    pub state: Location,
    /// Where its jobs run.
    pub project: String,
    /// The parts of each load job.
    pub jobs: Vec<Range<usize>>,
    /// If it has no jobs, the pending streams that hold all its rows.
    pub streams: Vec<String>,
}

/// An entry as it was read.
pub(super) struct StoredEntry {
    pub number: u32,
    json: String,
}

impl StoredEntry {
    pub fn has_old_format(&self) -> bool {
        format_version::version_of(self.json.as_bytes(), self.number).is_ok_and(|version| version != FORMAT_VERSION)
    }

    pub fn parse(&self, ledger: &TableName) -> Result<Entry<StoredCommit>> {
        let name = format!("{} in {ledger}", self.number);
        if format_version::version_of(self.json.as_bytes(), &name)? == FORMAT_VERSION {
            self.parse_as(&name, StoredCommit::Current)
        } else {
            self.parse_as(&name, StoredCommit::Old)
        }
    }

    fn parse_as<C: DeserializeOwned>(&self, name: &str, wrap: fn(C) -> StoredCommit) -> Result<Entry<StoredCommit>> {
        let Entry { past, load } = format_version::parse::<Entry<C>>(self.json.as_bytes(), name)?;
        Ok(Entry { past, load: load.map(|Load { commit, delivery }| Load { commit: wrap(commit), delivery }) })
    }
}

pub(super) struct Ledger {
    pub name: TableName,
    table_created: String,
    /// The start of the ids of all jobs. It is new whenever the table or the ledger is.
    pub id_prefix: String,
}

impl Ledger {
    /// The ledger of `table`. If it has none, one is made, unless `check_none_is_lost` fails.
    pub fn of(
        client: &Client,
        table_name: &TableName,
        table: &Table,
        check_none_is_lost: impl FnOnce(&TableName) -> net::Result<()>,
    ) -> net::Result<Self> {
        let name = table_name.with_prefix(PREFIX);
        let ledger = match client.table(&name)? {
            Some(ledger) => ledger,
            None => {
                check_none_is_lost(&name)?;
                create(client, &name, table_name)?
            }
        };
        // A new table inherits the expiry of its dataset. Someone who may only add rows can change neither setting.
        if ledger.expires() {
            net::Error::unless(ErrorKind::Denied, client.remove_expiry(&name))?;
        }
        if !table.has_label(LABEL) {
            net::Error::unless(ErrorKind::Denied, client.add_label(table_name, LABEL, "true"))?;
        }
        let id_prefix = format!("weather_mv_{:.20}", Digest::of_json(&(table_name, table.created(), ledger.created())));
        Ok(Self { name, table_created: table.created(), id_prefix })
    }

    /// The entries after the number `known`, in order.
    pub fn entries_after(&self, client: &Client, known: u32) -> net::Result<Vec<StoredEntry>> {
        let texts = self.read(client, &format!("entry > {known}"))?;
        Ok(texts.into_iter().map(|(number, json)| StoredEntry { number: number as u32, json }).collect())
    }

    pub fn last_checkpoint(&self, client: &Client) -> net::Result<Option<Snapshot>> {
        let last = format!("SELECT min(entry) FROM `{}` WHERE table_created = @created AND entry < 0", self.name);
        let texts = self.read(client, &format!("entry < 0 AND entry = ({last})"))?;
        Ok(texts
            .iter()
            .find_map(|(_, text)| Snapshot::from_checkpoint(&mut BASE64_STANDARD.decode(text).ok()?.as_slice())))
    }

    /// SQL that gives the JSON of each [`VersionRecord`], in the column `record`.
    pub fn query_of_version_records(&self) -> String {
        format!(
            "SELECT record FROM `{}`, UNNEST(JSON_QUERY_ARRAY(json)) AS record WHERE table_created = '{}' AND entry = 0",
            self.name, self.table_created
        )
    }

    /// The numbers and texts of the entries that meet a `condition` in SQL.
    fn read(&self, client: &Client, condition: &str) -> net::Result<Vec<(i64, String)>> {
        let sql = format!(
            "SELECT entry, writer, piece, json FROM `{}` WHERE table_created = @created AND {condition}",
            self.name
        );
        let mut entries = BTreeMap::<(i64, String), BTreeMap<u32, String>>::new();
        client.query(&sql, &[("created", &self.table_created)], |row| {
            if let &[entry, writer, piece, json] = row {
                let pieces = entries.entry((entry.parse().unwrap_or_default(), writer.to_owned())).or_default();
                pieces.insert(piece.parse().unwrap_or_default(), json.to_owned());
            }
        })?;
        Ok(entries.into_iter().map(|((number, _), pieces)| (number, pieces.into_values().collect())).collect())
    }

    /// Adds the entry with this number, and returns false if another run has.
    ///
    /// Load jobs are free, but a day has too few of them for a run that `is_frequent`, which inserts its entries.
    pub fn add(
        &self,
        client: &Client,
        number: u32,
        entry: &impl Serialize,
        records: &[VersionRecord],
        is_frequent: bool,
    ) -> net::Result<bool> {
        let json = String::from_utf8(format_version::to_json(entry)).expect("JSON is text");
        let mut rows = cut_into_rows(number.into(), &json);
        for (piece, records) in records.chunks(RECORDS_PER_ROW).enumerate() {
            rows.push(Row { entry: 0, piece, text: json!(records).to_string() });
        }
        self.write(client, number.into(), &rows, is_frequent)
    }

    pub fn add_checkpoint(&self, client: &Client, snapshot: &mut Snapshot) -> net::Result<bool> {
        let text = BASE64_STANDARD.encode(snapshot.make_checkpoint());
        let number = -i64::from(snapshot.version);
        self.write(client, number, &cut_into_rows(number, &text), false)
    }

    fn write(&self, client: &Client, number: i64, rows: &[Row], is_frequent: bool) -> net::Result<bool> {
        let writer = Digest::of_json(&(jiff::Timestamp::now(), std::process::id(), rows)).to_string();
        let is_inserted = is_frequent && rows.iter().map(|row| row.text.len()).sum::<usize>() <= PIECE_BYTES;
        let submit = |id: &str| {
            let labels = [("writer", &writer)];
            if is_inserted {
                return client.submit(id, self.insert_job(&writer, rows).set_labels(labels));
            }
            let load = Job::load(&self.name, "NEWLINE_DELIMITED_JSON", Vec::new());
            client.submit_with(id, load.set_labels(labels), &self.lines_of_json(&writer, rows))
        };

        let mut own_failures = 0;
        for attempt in 0.. {
            let id = format!("{}_{number}_entry_{attempt}", self.id_prefix);
            submit(&id)?;
            let job = jobs::wait_for_end(client, &id)?;
            let is_ours = job.label("writer") == Some(&writer);
            let Some(failure) = job.failure() else { return Ok(is_ours) };
            if is_ours {
                if failure.kind != ErrorKind::Transient || !jobs::has_attempt_after(own_failures) {
                    return Err(failure);
                }
                jobs::pause_after(own_failures);
                own_failures += 1;
            }
        }
        unreachable!("attempts do not run out")
    }

    fn insert_job(&self, writer: &str, rows: &[Row]) -> JobConfiguration {
        let names: Vec<_> = (0..rows.len()).map(|index| format!("json{index}")).collect();
        let mut parameters = vec![("created", self.table_created.as_str()), ("writer", writer)];
        let mut values = Vec::new();
        for (Row { entry, piece, text }, name) in rows.iter().zip(&names) {
            values.push(format!("(@created, {entry}, @writer, {piece}, @{name})"));
            parameters.push((name, text));
        }
        let values = values.join(", ");
        let sql = format!("INSERT INTO `{}` (table_created, entry, writer, piece, json) VALUES {values}", self.name);
        Job::query(&sql, &parameters)
    }

    fn lines_of_json(&self, writer: &str, rows: &[Row]) -> Bytes {
        let created = &self.table_created;
        let line = |Row { entry, piece, text }: &Row| {
            json!({ "table_created": created, "entry": entry, "writer": writer, "piece": piece, "json": text })
                .to_string()
        };
        rows.iter().map(line).collect::<Vec<_>>().join("\n").into()
    }
}

/// A row that is to be written.
#[derive(Serialize)]
struct Row {
    entry: i64,
    piece: usize,
    text: String,
}

fn cut_into_rows(entry: i64, mut text: &str) -> Vec<Row> {
    let mut rows = Vec::new();
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
        rows.push(Row { entry, piece: rows.len(), text: piece.to_owned() });
        text = rest;
    }
    rows
}

fn create(client: &Client, name: &TableName, table_name: &TableName) -> net::Result<Table> {
    let column = |(name, kind, description): (&str, _, &str)| Column {
        name: name.to_owned(),
        kind: Type::of(kind),
        is_nullable: true,
        description: description.to_owned(),
    };
    let settings = TableSettings {
        description: Some(format!("Which files weather-mv has loaded into {table_name}")),
        partitioning: None,
        clustering: vec!["table_created".to_owned(), "entry".to_owned()],
    };
    client.create_table(name, &COLUMNS.map(column), settings)
}

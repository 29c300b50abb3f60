//! Finds new files by listing the inputs again and again, and waits until each is whole.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use store::FileMeta;

use super::source::{Arrival, EventSource, FileEvent};
use super::{BATCH_ARRIVALS, Stream};
use crate::{Error, Notice, Result, paths};

const POLLS_PER_WINDOW: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

pub(super) struct Watch {
    inputs: Vec<String>,
    window: Duration,
    settling: Duration,
    due: Instant,
    /// The files of the last listing, by their URIs.
    seen: HashMap<String, Seen>,
    ready: VecDeque<Arrival>,
    polls: u32,
}

struct Seen {
    /// `None` if it cannot be read.
    file: Option<FileMeta>,
    /// Since when it has been as it is. `None` once it has been offered.
    waiting_since: Option<Instant>,
}

impl Watch {
    /// The first listing must work, which tells a mistake from an outage.
    pub fn start(stream: &Stream, settling: Duration) -> Result<Self> {
        let mut watch = Self {
            inputs: stream.load.inputs.clone(),
            window: stream.window,
            settling,
            due: Instant::now(),
            seen: HashMap::new(),
            ready: VecDeque::new(),
            polls: 0,
        };
        watch.poll()?;
        Ok(watch)
    }

    fn poll(&mut self) -> Result<()> {
        let started = Instant::now();
        let listed = self.list();
        // Listing takes no more than a third of the time.
        self.due = Instant::now() + (self.window / POLLS_PER_WINDOW).min(LONGEST_PAUSE).max(2 * started.elapsed());
        let listed = listed?;
        self.polls += 1;

        let mut before = std::mem::take(&mut self.seen);
        let open_files = LazyCell::new(open_for_writing);
        for (uri, event) in listed {
            let file = if let FileEvent::Listed(file) = &event { Some(file.clone()) } else { None };
            let is_remote = store::is_remote(&uri);
            // Nothing in a listing tells whether a Zarr store in a bucket has changed.
            let is_remote_zarr = is_remote && file.as_ref().is_some_and(|file| file.is_zarr);
            let is_due_again = is_remote_zarr && self.polls.is_multiple_of(POLLS_PER_WINDOW);
            let unchanged = before.remove(&uri).filter(|seen| seen.file == file && !is_due_again);
            let mut waiting_since = unchanged.map_or(Some(started), |seen| seen.waiting_since);

            // The system names an open file by its real path, and this one may be a link.
            let is_open = || fs::canonicalize(&uri).is_ok_and(|path| open_files.contains(&path));
            let has_settled = |since: Instant| since < started && since.elapsed() >= self.settling && !is_open();
            // An object in a bucket appears whole.
            if waiting_since.is_some_and(|since| is_remote || has_settled(since)) {
                self.ready.push_back(Arrival { event, since: Timestamp::now(), ack_id: None });
                waiting_since = None;
            }
            self.seen.insert(uri, Seen { file, waiting_since });
        }
        Ok(())
    }

    fn list(&self) -> Result<Vec<(String, FileEvent)>> {
        let mut found = Vec::new();
        let expanded =
            self.inputs.iter().map(|input| store::expand_braces(input)).collect::<store::Result<Vec<_>>>()?;
        for input in expanded.concat().chunks(1) {
            let listing = match paths::list_grids(input) {
                Err(Error::Store(store::Error::NoMatch(_))) => continue,
                listing => listing?,
            };
            found.extend(listing.files.into_iter().map(|file| (file.uri.clone(), FileEvent::Listed(file))));
            for (uri, cause) in listing.unreadable {
                found.push((uri.clone(), FileEvent::Bad(Notice::new(&uri, cause))));
            }
        }
        Ok(found)
    }
}

/// The files that programs on this machine have open for writing, and their folders, as far as Linux shows them.
fn open_for_writing() -> HashSet<PathBuf> {
    const OWNER_MAY_WRITE: u32 = 0o200;
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let descriptors = entries("/proc".into()).flat_map(|process| entries(process.path().join("fd")));
    let written =
        descriptors.filter(|link| link.metadata().is_ok_and(|it| it.permissions().mode() & OWNER_MAY_WRITE != 0));
    let files: HashSet<_> = written.filter_map(|link| fs::read_link(link.path()).ok()).collect();
    files.iter().flat_map(|file| file.ancestors().map(Path::to_owned)).collect()
}

impl EventSource for Watch {
    fn name(&self) -> String {
        self.inputs
            .iter()
            .map(|input| if store::is_web(input) { net::without_secrets(input) } else { input.clone() })
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn next(&mut self, timeout: Duration) -> Option<Result<Vec<Arrival>>> {
        if self.ready.is_empty() {
            std::thread::sleep(self.due.saturating_duration_since(Instant::now()).min(timeout));
            if Instant::now() < self.due {
                return None;
            }
            if let Err(error) = self.poll() {
                return Some(Err(error));
            }
        }
        Some(Ok(self.ready.drain(..self.ready.len().min(BATCH_ARRIVALS)).collect()))
    }
}

//! Shows progress on standard error: a bar on a terminal, and an occasional line elsewhere.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use engine::{Event, Notice, Observer};
use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::console::Console;
use super::stdio;
use super::text::{abbreviated, counted};

const FRAME_INTERVAL: Duration = Duration::from_millis(100);
const LINE_INTERVAL: Duration = Duration::from_secs(10);

/// Shows the progress of `work`, and clears the bar before it returns.
pub fn with_progress<T>(console: Console, work: impl FnOnce(Observer) -> T) -> T {
    let progress = Progress::new(console.is_quiet);
    work(&|event| progress.observe(event))
}

/// Counts the events of some work, and shows how far that has come.
pub struct Progress {
    /// It is hidden if the progress is quiet, or if standard error is no terminal.
    bar: ProgressBar,
    is_quiet: bool,
    /// Whether it prints nothing at all, because its owner shows the progress.
    is_silent: bool,
    state: Mutex<State>,
}

struct State {
    /// When writing began, or before that, when the load did.
    started: Instant,
    last_shown: Option<Instant>,
    files: Fraction,
    /// `None` until writing begins.
    rows: Option<Rows>,
    /// The files that have been named as rejected. A load that had to wait for another plans twice.
    rejected_uris: HashSet<String>,
}

#[derive(Clone, Copy, Default)]
struct Fraction {
    done: u64,
    total: u64,
}

#[derive(Clone, Copy)]
struct Rows {
    done: u64,
    /// `None` if it is not known beforehand.
    total: Option<u64>,
}

impl Progress {
    /// A progress that only names rejected files, and says when another run is in the way.
    pub fn quiet() -> Self {
        Self::new(true)
    }

    /// A progress that shows its bar on a terminal, and is quiet elsewhere.
    pub fn on_a_terminal() -> Self {
        Self::new(!std::io::stderr().is_terminal())
    }

    /// A progress that only counts.
    pub fn silent() -> Self {
        let mut progress = Self::new(true);
        progress.is_silent = true;
        progress
    }

    /// The share of the work that is done, and a line that says more.
    pub fn state(&self) -> (f64, String) {
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let Fraction { done, total } = state.fraction_done();
        (done as f64 / total.max(1) as f64, state.line())
    }

    fn new(is_quiet: bool) -> Self {
        let target = if is_quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let style = ProgressStyle::with_template("{bar:20} {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::with_draw_target(None, target).with_style(style);

        let state = State {
            started: Instant::now(),
            last_shown: None,
            files: Fraction::default(),
            rows: None,
            rejected_uris: HashSet::new(),
        };
        Self { bar, is_quiet, is_silent: false, state: Mutex::new(state) }
    }

    /// Counts an event, and shows it if that is due.
    pub fn observe(&self, event: Event) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        self.announce(event, &mut state);

        let has_changed = state.count(event);
        if has_changed && !self.is_quiet {
            self.show_if_due(&mut state);
        }
    }

    /// Prints the message of an event that has one.
    fn announce(&self, event: Event, state: &mut State) {
        match event {
            Event::Waiting => self.print("Waiting for another run that is writing to this output."),
            Event::Overtaken => self.print("Another run has loaded some of these files meanwhile; planning again."),
            Event::Delivering { jobs } if !self.is_quiet && jobs > 0 => {
                self.print(&format!("Sending the rows to BigQuery in {}.", counted(jobs as u64, "job")));
            }
            Event::Planned { files, rows } if !self.is_quiet && self.bar.is_hidden() => {
                self.print(&format!("Loading {} from {}.", counted(rows, "row"), counted(files as u64, "file")));
            }
            Event::Rejected(Notice { uri, message, .. }) => {
                let is_new = state.rejected_uris.insert(uri.clone());
                if is_new {
                    self.print(&format!("rejected {uri}: {message}"));
                }
            }
            _ => {}
        }
    }

    /// Prints a line above the bar.
    fn print(&self, line: &str) {
        if !self.is_silent {
            self.bar.suspend(|| stdio::eprint_line(line));
        }
    }

    fn show_if_due(&self, state: &mut State) {
        let is_due = if self.bar.is_hidden() {
            state.last_shown.unwrap_or(state.started).elapsed() >= LINE_INTERVAL
        } else {
            state.last_shown.is_none_or(|shown| shown.elapsed() >= FRAME_INTERVAL)
        };
        if !is_due {
            return;
        }
        state.last_shown = Some(Instant::now());

        if self.bar.is_hidden() {
            stdio::eprint_line(&state.line());
        } else {
            let Fraction { done, total } = state.fraction_done();
            self.bar.set_length(total);
            self.bar.set_position(done);
            self.bar.set_message(state.line());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl State {
    /// Updates the counts, and says whether the event bears on them.
    fn count(&mut self, event: Event) -> bool {
        match event {
            Event::Listed { files } => {
                self.files = Fraction { done: 0, total: files as u64 };
                self.rows = None;
            }
            Event::Surveyed => self.files.done += 1,
            Event::Planned { files, rows } => {
                self.start_writing(files, Some(rows));
                self.last_shown = None;
            }
            Event::Started { files } => self.start_writing(files, None),
            Event::Advanced { files, rows } => {
                self.files.done += files as u64;
                if let Some(written) = &mut self.rows {
                    written.done += rows;
                }
            }
            _ => return false,
        }
        true
    }

    fn start_writing(&mut self, total_files: usize, total_rows: Option<u64>) {
        self.files = Fraction { done: 0, total: total_files as u64 };
        self.rows = Some(Rows { done: 0, total: total_rows });
        self.started = Instant::now();
    }

    /// It counts rows if their number is known, and else files.
    fn fraction_done(&self) -> Fraction {
        match self.rows {
            Some(Rows { done, total: Some(total) }) => Fraction { done, total },
            _ => self.files,
        }
    }

    fn line(&self) -> String {
        let files = format!("{}/{} files", self.files.done, self.files.total);
        let Some(rows) = self.rows else { return format!("reading headers, {files}") };

        let mut row_count = abbreviated(rows.done as f64);
        if let Some(total) = rows.total {
            row_count = format!("{row_count}/{}", abbreviated(total as f64));
        }

        let seconds = self.started.elapsed().as_secs_f64();
        let speed = abbreviated(rows.done as f64 / seconds);
        let files = if self.files.total > 0 { format!("{files}, ") } else { String::new() };
        format!("{files}{row_count} rows, {speed} rows/s, {} left", self.time_left(seconds))
    }

    /// There is no estimate while nothing is done.
    fn time_left(&self, elapsed_seconds: f64) -> String {
        let Fraction { done, total } = self.fraction_done();
        let seconds_left = elapsed_seconds * total.saturating_sub(done) as f64 / done as f64;
        match Duration::try_from_secs_f64(seconds_left) {
            Ok(left) => format!("{:#}", HumanDuration(left)),
            Err(_) => "?".to_owned(),
        }
    }
}

//! Shows progress on standard error: a bar on a terminal, and a line now and then elsewhere.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};
use weather_mv::{Event, Notice};

use crate::text::{self, amount, counted};

const BETWEEN_FRAMES: Duration = Duration::from_millis(100);
const BETWEEN_LINES: Duration = Duration::from_secs(10);

pub struct Progress {
    bar: ProgressBar,
    is_quiet: bool,
    state: Mutex<State>,
}

struct State {
    started: Instant,
    shown: Option<Instant>,
    files: (usize, usize),
    /// Done and in all, once the plan is known.
    rows: Option<(u64, u64)>,
    /// A load that had to wait for another plans twice.
    rejected: HashSet<String>,
}

impl Progress {
    pub fn new(is_quiet: bool) -> Self {
        let target = if is_quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let style = ProgressStyle::with_template("{bar:20} {wide_msg}").expect("the template is valid");
        let state = State { started: Instant::now(), shown: None, files: (0, 0), rows: None, rejected: HashSet::new() };
        Self { bar: ProgressBar::with_draw_target(None, target).with_style(style), is_quiet, state: Mutex::new(state) }
    }

    pub fn observe(&self, event: Event) {
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let say = |line: &str| self.bar.suspend(|| text::tell(line));
        match event {
            Event::Waiting => return say("Waiting for another run that is writing to this output."),
            Event::Rejected(Notice { uri, message, .. }) => {
                if state.rejected.insert(uri.clone()) {
                    say(&format!("rejected {uri}: {message}"));
                }
                return;
            }
            Event::Listed { files } => (state.files, state.rows) = ((0, files), None),
            Event::Surveyed => state.files.0 += 1,
            Event::Planned { files, rows } => {
                (state.files, state.rows, state.started, state.shown) =
                    ((0, files), Some((0, rows)), Instant::now(), None);
                if self.bar.is_hidden() && !self.is_quiet {
                    say(&format!("Loading {} from {}.", counted(rows, "row"), counted(files as u64, "file")));
                }
            }
            Event::Advanced { files, rows } => {
                state.files.0 += files;
                state.rows = state.rows.map(|(done, total)| (done + rows, total));
            }
            _ => return,
        }
        if !self.is_quiet {
            self.show(state);
        }
    }

    fn show(&self, state: &mut State) {
        let is_due = match self.bar.is_hidden() {
            true => state.shown.unwrap_or(state.started).elapsed() >= BETWEEN_LINES,
            false => state.shown.is_none_or(|shown| shown.elapsed() >= BETWEEN_FRAMES),
        };
        if !is_due {
            return;
        }
        state.shown = Some(Instant::now());
        if self.bar.is_hidden() {
            return text::tell(&state.line());
        }
        let (done, total) = state.rows.unwrap_or((state.files.0 as u64, state.files.1 as u64));
        self.bar.set_length(total);
        self.bar.set_position(done);
        self.bar.set_message(state.line());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl State {
    fn line(&self) -> String {
        let files = format!("{}/{} files", self.files.0, self.files.1);
        let Some((done, total)) = self.rows else { return format!("reading headers, {files}") };
        let rate = done as f64 / self.started.elapsed().as_secs_f64();
        let left = Duration::try_from_secs_f64(total.saturating_sub(done) as f64 / rate);
        let left = left.map_or("?".to_owned(), |left| format!("{:#}", HumanDuration(left)));
        format!("{files}, {}/{} rows, {} rows/s, {left} left", amount(done as f64), amount(total as f64), amount(rate))
    }
}

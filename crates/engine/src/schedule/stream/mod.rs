//! Loads files as they arrive.
//!
//! An [`EventSource`] tells of files, and a [`Window`] plans and runs a job for them at once. At its end it commits all
//! its jobs together, and only then are the events acknowledged. What comes again is skipped as in any rerun.

mod beam_batch;
pub(crate) mod notifications;
mod source;
mod watch;
mod window;

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::source::{Arrival, EventSource};
use self::window::Window;
use crate::{Error, Event, Load, Observer, Result};

/// A window that has this many arrivals commits early, so that a backlog does not grow memory.
const MOST_ARRIVALS: usize = 10_000;
/// Arrivals are planned together: up to this many, and for a tenth of a window but no longer than this.
const BATCH_ARRIVALS: usize = 1000;
const LONGEST_GATHERING: Duration = Duration::from_secs(5);
/// How soon a request to stop is noticed.
const TICK: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// How a [`Stream`] learns of files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Arrivals {
    /// From a bucket's notifications on this Pub/Sub topic, `projects/PROJECT/topics/TOPIC`.
    Topic {
        /// The topic.
        topic: String,
        /// The project of the subscription that is made; by default, the topic's.
        project: Option<String>,
    },
    /// From an existing subscription to such a topic, `projects/PROJECT/subscriptions/NAME`.
    Subscription(String),
    /// By listing the inputs again and again. A local file must stay unchanged for this long.
    Watch(Duration),
}

/// A load that goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stream {
    /// What to load, and where to. Its import time is not used: rows get the time at which their window ends.
    pub load: Load,
    /// How to learn of files.
    pub arrivals: Arrivals,
    /// How often to commit. Windows end at its multiples since 1970.
    pub window: Duration,
    /// The most parts, or streams into BigQuery, that are written at once.
    pub writers: NonZeroUsize,
}

impl Stream {
    /// A stream with windows of one minute and five writers.
    pub fn new(load: Load, arrivals: Arrivals) -> Self {
        Self { load, arrivals, window: Duration::from_mins(1), writers: NonZeroUsize::new(5).expect("it is not 0") }
    }

    /// Loads until `stop` is set, and then commits the open window. Outages are waited out, and bad files rejected.
    pub fn run(&self, observer: Observer, stop: &AtomicBool) -> Result<()> {
        self.check()?;
        match &self.arrivals {
            Arrivals::Watch(settling) => self.run_with(|| watch::Watch::start(self, *settling), observer, stop),
            _ => self.run_with(|| notifications::Notifications::listen(self), observer, stop),
        }
    }

    fn check(&self) -> Result<()> {
        if self.load.reload {
            return Err(Error::Usage(
                "a stream cannot --reload, as it could not tell repeated events from new ones".to_owned(),
            ));
        }
        if !(Duration::from_millis(10)..=Duration::from_hours(24)).contains(&self.window) {
            return Err(Error::Usage("a window must last from 10 ms to 24 hours".to_owned()));
        }
        Ok(())
    }

    fn run_with<S: EventSource>(
        &self,
        start: impl FnOnce() -> Result<S> + Send,
        observer: Observer,
        stop: &AtomicBool,
    ) -> Result<()> {
        self.load.in_pool(|| {
            let mut window = Window::open(self, observer)?;
            let mut source = start()?;
            observer(Event::Listening { to: &source.name() });
            let mut runner = Runner { stream: self, observer, stop, source: &mut source, is_failing: false };
            // A second version of a file waits for the next window, even after a request to stop.
            while !stop.load(Relaxed) || window.has_deferred() {
                runner.fill_and_commit(&mut window)?;
            }
            window.close()
        })
    }

    /// The end of the window that is open.
    fn window_end(&self) -> Timestamp {
        let length = self.window.as_micros() as i64;
        Timestamp::from_microsecond((Timestamp::now().as_microsecond() / length + 1) * length).expect("it is soon")
    }
}

/// Moves arrivals from a source into windows.
struct Runner<'a> {
    stream: &'a Stream,
    observer: Observer<'a>,
    stop: &'a AtomicBool,
    source: &'a mut dyn EventSource,
    /// Whether the last thing that the observer has heard of is a failure.
    is_failing: bool,
}

impl Runner<'_> {
    fn is_stopping(&self) -> bool {
        self.stop.load(Relaxed)
    }

    fn fill_and_commit(&mut self, window: &mut Window) -> Result<()> {
        window.begin(self.stream.window_end(), self.is_stopping());
        loop {
            self.retry(window, Window::run_new_arrivals)?;
            if time_until(window.end).is_zero() || self.is_stopping() || window.arrivals() >= MOST_ARRIVALS {
                break;
            }
            let arrivals = self.gather(window.end);
            window.add(arrivals);
        }
        self.retry(window, Window::commit)?;
        if let Err(error) = self.source.acknowledge(&window.take_ack_ids()) {
            self.report_failure(&error);
        }
        Ok(())
    }

    /// Waits for arrivals up to the time `until`, and after the first only for a moment longer.
    fn gather(&mut self, mut until: Timestamp) -> Vec<Arrival> {
        let mut arrivals = Vec::new();
        while !time_until(until).is_zero() && !self.is_stopping() && arrivals.len() < BATCH_ARRIVALS {
            match self.source.next(time_until(until).min(TICK)) {
                Some(Ok(more)) => {
                    if arrivals.is_empty() && !more.is_empty() {
                        until = until.min(Timestamp::now() + (self.stream.window / 10).min(LONGEST_GATHERING));
                    }
                    arrivals.extend(more);
                    self.report_recovery();
                }
                Some(Err(error)) => self.report_failure(&error),
                None => {}
            }
        }
        arrivals
    }

    /// Tries again for as long as it takes, unless only the user can help or the user asks to stop.
    fn retry<'w>(&mut self, window: &mut Window<'w>, step: fn(&mut Window<'w>) -> Result<()>) -> Result<()> {
        let Err(mut error) = step(window) else { return Ok(()) };
        let mut pause = TICK;
        while error.is_of_the_environment() {
            if !window.refuse_denied(&error) {
                self.report_failure(&error);
                if !self.sleep_unless_stopping(pause) {
                    return Err(error);
                }
                pause = LONGEST_PAUSE.min(2 * pause);
            }
            match window.start_again().and_then(|()| step(window)) {
                Ok(()) => {
                    self.report_recovery();
                    return Ok(());
                }
                Err(next) => error = next,
            }
        }
        Err(error)
    }

    /// Returns whether the whole pause has passed.
    fn sleep_unless_stopping(&self, pause: Duration) -> bool {
        for _ in 0..pause.as_millis() / TICK.as_millis() {
            if self.is_stopping() {
                return false;
            }
            std::thread::sleep(TICK);
        }
        true
    }

    fn report_failure(&mut self, error: &Error) {
        self.is_failing = true;
        (self.observer)(Event::Retrying(error));
    }

    fn report_recovery(&mut self) {
        if self.is_failing {
            self.is_failing = false;
            (self.observer)(Event::Recovered);
        }
    }
}

fn time_until(end: Timestamp) -> Duration {
    Duration::try_from(end.duration_since(Timestamp::now())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::sync::Mutex;

    use super::source::FileEvent;
    use super::*;
    use crate::testing::{Bucket, days};

    /// Announces one file at a time, once the one before is acknowledged, and notes the rows at each acknowledgement.
    struct Script<'a> {
        bucket: &'a Bucket,
        names: VecDeque<&'static str>,
        is_waiting: bool,
        rows_when_acknowledged: &'a Mutex<Vec<usize>>,
        stop: &'a AtomicBool,
    }

    impl EventSource for Script<'_> {
        fn name(&self) -> String {
            "a script".to_owned()
        }

        fn next(&mut self, timeout: Duration) -> Option<Result<Vec<Arrival>>> {
            if self.is_waiting {
                std::thread::sleep(timeout);
                return None;
            }
            let Some(name) = self.names.pop_front() else {
                self.stop.store(true, Relaxed);
                return None;
            };
            self.is_waiting = true;
            let event = FileEvent::Written(format!("{}/in/{name}", self.bucket.0));
            Some(Ok(vec![Arrival { event, since: Timestamp::now(), ack_id: Some(name.to_owned()) }]))
        }

        fn acknowledge(&mut self, ack_ids: &[String]) -> Result<()> {
            if !ack_ids.is_empty() {
                self.rows_when_acknowledged.lock().unwrap().push(self.bucket.rows().len());
                self.is_waiting = false;
            }
            Ok(())
        }
    }

    #[test]
    fn events_are_acknowledged_after_their_commit_and_repeats_load_nothing() {
        let bucket = Bucket::new();
        bucket.put("a", days(&[(1, 10)]));
        bucket.put("b", days(&[(2, 20)]));
        bucket.put("bad", b"GRIB".to_vec());
        let mut stream = Stream::new(bucket.load_of(""), Arrivals::Subscription(String::new()));
        stream.window = Duration::from_millis(10);
        let rows_when_acknowledged = &Mutex::new(Vec::new());
        let stop = &AtomicBool::new(false);
        let names = ["a", "a", "bad", "gone", "b"].into();
        let script = Script { bucket: &bucket, names, is_waiting: false, rows_when_acknowledged, stop };
        stream.run_with(|| Ok(script), &|_| {}, stop).unwrap();

        assert_eq!(*rows_when_acknowledged.lock().unwrap(), [1, 1, 1, 1, 2]);
        let table = bucket.table();
        let rejected: Vec<_> = table.snapshot().loads.iter().flat_map(|(_, load)| &load.rejected).collect();
        assert!(matches!(&rejected[..], [bad, gone] if bad.uri.ends_with("/bad") && gone.message == store::VANISHED));
    }
}

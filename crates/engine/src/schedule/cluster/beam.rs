//! Runs a plan or a stream as a Beam pipeline.
//!
//! The pipeline is `pipeline.py`, whose workers call this program and never see a row. It reads what to do from a JSON
//! file, its order, which names the plan or the stream, and the program with its libraries.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use serde_json::{Value, json};
use store::AtPath;

use super::{Outcome, Plan, quoted};
use crate::{Error, Load, Output, RainfallLoad, Result, Stream};

const PIPELINE: &str = include_str!("pipeline.py");

/// How to run on Beam.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Beam {
    /// The name of the runner, such as `DataflowRunner`.
    pub runner: String,
    /// The `weather-mv` program for the workers. By default it is this process's own, with its libraries. It
    /// may also be the extension module of the Python package.
    pub program: Option<PathBuf>,
    /// The Python that has Beam.
    pub python: PathBuf,
    /// Further pipeline options, as on a command line.
    pub options: Vec<String>,
}

impl Beam {
    /// Settings for this runner, with `python3` from the `PATH`.
    pub fn new(runner: impl Into<String>) -> Self {
        Self { runner: runner.into(), program: None, python: "python3".into(), options: Vec::new() }
    }

    /// Refuses a load that the workers could not do. Call it before planning.
    pub fn check(&self, load: &Load) -> Result<()> {
        for input in &load.inputs {
            self.check_reachable(input)?;
        }

        // The workers write the parts of a BigQuery table to its `temp_location`.
        let parts_location = match &load.output {
            Output::BigQuery(table) => table.temp_location.clone(),
            output => Some(output.to_string()),
        };
        if let Some(location) = &parts_location {
            self.check_reachable(location)?;
        }
        if let Some(grid_file) = &load.selection.grid_file {
            self.check_reachable(grid_file)?;
        }
        for path in load.selection.regions.iter().flat_map(grids::Regions::paths) {
            self.check_reachable(path)?;
        }

        self.check_platform()?;
        self.check_python()
    }

    /// Refuses a rainfall load that the workers could not do. Call it before planning.
    pub fn check_rainfall(&self, load: &RainfallLoad) -> Result<()> {
        if self.is_dataflow() && store::git::is_url(&load.source) {
            return Err(Error::Usage(
                "Dataflow's workers cannot reach a clone on this machine; copy the files to a bucket".to_owned(),
            ));
        }
        self.check_reachable(&load.source)?;
        self.check_reachable(&load.dataset.to_string_lossy())?;

        self.check_platform()?;
        self.check_python()
    }

    /// Runs the missing shards and the merge. There is no outcome if the options say not to wait.
    pub fn run(&self, plan: &Plan) -> Result<Option<Outcome>> {
        let missing_shards = plan.missing()?;
        self.launch(json!({ "plan": plan.path(), "shards": missing_shards }))?;
        plan.outcome()
    }

    /// Runs a stream from Pub/Sub, until it is cancelled.
    pub fn stream(&self, stream: &Stream) -> Result<()> {
        let subscription = stream.prepare_for_workers()?;
        self.launch(json!({
            "stream": stream,
            "subscription": subscription,
            "window_seconds": stream.window.as_secs_f64(),
            "shards": stream.writers,
        }))
    }

    fn is_dataflow(&self) -> bool {
        self.runner.to_ascii_lowercase().contains("dataflow")
    }

    /// The workers of other runners than Dataflow are taken to share this machine's disk.
    fn check_reachable(&self, location: &str) -> Result<()> {
        if self.is_dataflow() && !store::is_remote(location) {
            return Err(Error::Usage(format!("Dataflow's workers cannot reach {location}, which is not in a bucket")));
        }
        Ok(())
    }

    fn check_platform(&self) -> Result<()> {
        let is_like_dataflow = OS == "linux" && ARCH == "x86_64";
        if self.is_dataflow() && self.program.is_none() && !is_like_dataflow {
            return Err(Error::Usage(format!(
                "this program is for {OS} on {ARCH}, and Dataflow's workers run Linux on x86-64; build the same release \
                 there with `cargo build --release`, and name that file with --worker_binary"
            )));
        }
        Ok(())
    }

    fn check_python(&self) -> Result<()> {
        // Releases before 2.65 cannot stage the program, or do not pickle the pipeline's classes by value.
        const FIND_BEAM: &str = "import importlib.metadata as metadata, sys; \
            sys.exit(tuple(map(int, metadata.version('apache-beam').split('.')[:2])) < (2, 65))";

        let python = self.python.display().to_string();
        match Command::new(&self.python).args(["-c", FIND_BEAM]).stdin(Stdio::null()).stderr(Stdio::null()).status() {
            Ok(status) if status.success() => Ok(()),
            Ok(_) => {
                let install = format!("{} -m pip install 'apache-beam[gcp]' --upgrade", quoted(&python));
                Err(Error::Runner(format!(
                    "{python} lacks Beam 2.65 or later; install it with `{install}`, or name another with --python"
                )))
            }
            Err(error) => {
                Err(Error::Runner(format!("cannot run {python}: {error}; install Python, or name it with --python")))
            }
        }
    }

    /// Adds the workers' program to `order`, and runs the pipeline until its Python process ends.
    fn launch(&self, mut order: Value) -> Result<()> {
        let program = self.worker_program()?;
        order["program"] = json!(program.path);
        order["loader"] = json!(program.loader());
        order["libraries"] = json!(program.libraries);

        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let pipeline_path = folder.path().join("weather_mv_pipeline.py");
        let order_path = folder.path().join("order.json");
        fs::write(&pipeline_path, PIPELINE).at(folder.path())?;
        fs::write(&order_path, order.to_string()).at(folder.path())?;

        let mut command = Command::new(&self.python);
        command.arg(pipeline_path).arg(order_path);
        command.args(&self.options).arg(format!("--runner={}", self.runner));
        if self.is_dataflow() {
            for file in program.files() {
                command.arg(format!("--files_to_stage={}", file.display()));
            }
        }
        // Standard output is for results.
        command.stdin(Stdio::null()).stdout(io::stderr());

        let status = command.status().at(&self.python)?;
        if !status.success() {
            return Err(Error::Runner(format!(
                "the pipeline ended with {status}; repeat this command to run what is missing"
            )));
        }
        Ok(())
    }

    fn worker_program(&self) -> Result<WorkerProgram> {
        if let Some(path) = &self.program {
            return Ok(WorkerProgram { path: path.canonicalize().at(path)?, libraries: BTreeSet::new() });
        }
        let path = std::env::current_exe().at(Path::new("this program"))?;
        Ok(WorkerProgram { path, libraries: loaded_libraries() })
    }
}

/// The `weather-mv` that the workers run.
struct WorkerProgram {
    path: PathBuf,
    /// The shared libraries that go with it, including their loader. A program that the user names has none.
    libraries: BTreeSet<PathBuf>,
}

impl WorkerProgram {
    /// The dynamic loader, such as `ld-linux-x86-64.so.2`.
    fn loader(&self) -> Option<&PathBuf> {
        self.libraries.iter().find(|library| file_name(library).starts_with("ld-"))
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.path).chain(&self.libraries)
    }
}

/// The shared libraries of this process and their loader, under the names by which they are asked for.
fn loaded_libraries() -> BTreeSet<PathBuf> {
    let mappings = fs::read_to_string("/proc/self/maps").unwrap_or_default();

    let mut libraries = BTreeSet::new();
    for mapping in mappings.lines() {
        // The line of a mapped file ends with its absolute path.
        let Some(path_start) = mapping.find('/') else { continue };
        let path = Path::new(&mapping[path_start..]);
        if file_name(path).contains(".so") {
            libraries.insert(path);
        }
    }
    libraries.into_iter().map(soname_path).collect()
}

/// The path by which a library is asked for: the link `libc.so.6` may lead to the file `libc-2.28.so`.
///
/// Beam stages equal files only once, so each library gets one name. That is the first versioned link beside it, or
/// else its own.
fn soname_path(library: &Path) -> PathBuf {
    let Some(Ok(entries)) = library.parent().map(fs::read_dir) else { return library.to_owned() };

    let paths = entries.flatten().map(|entry| entry.path());
    let first_link = paths.filter(|path| is_versioned_link(path, library)).min();
    first_link.unwrap_or_else(|| library.to_owned())
}

fn is_versioned_link(path: &Path, library: &Path) -> bool {
    let is_versioned = path.extension().is_some_and(|extension| extension != "so");
    is_versioned && path.is_symlink() && path.canonicalize().is_ok_and(|target| target == library)
}

fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

//! Submits the shards of a plan to SLURM as job arrays, and its merge as a job that waits for them.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use store::{AtPath, Digest};

use super::slurm_commands::run;
use super::{Outcome, Plan, listed, quoted};
use crate::{Error, Result};

/// How to run a [`Plan`] on SLURM. What is `None` is left to the cluster.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Slurm {
    /// The `weather-mv` program, at a path that the nodes have too.
    pub program: PathBuf,
    /// The folder of the jobs' logs.
    pub logs: PathBuf,
    /// Options of `sbatch` for both stages, such as `--partition=short`.
    pub options: Vec<String>,
    /// What each shard gets.
    pub shard: Resources,
    /// What the merge gets.
    pub merge: Resources,
}

/// What one job gets.
#[derive(Clone, Debug, Default)]
pub struct Resources {
    /// The number of cores; by default, one.
    pub cores: Option<NonZeroUsize>,
    /// The memory, as `sbatch --mem` takes it, such as `4G`.
    pub memory: Option<String>,
    /// The time limit, as `sbatch --time` takes it, such as `30` for minutes.
    pub time: Option<String>,
}

/// The jobs of a plan.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Submitted {
    /// The id of each array, with the shards in it.
    pub arrays: Vec<(String, String)>,
    /// The id of the merge.
    pub merge: String,
    /// Whether an earlier command has submitted them, and they are still under way.
    pub is_earlier: bool,
}

/// One call of `sbatch`.
struct Job {
    options: Vec<String>,
    script: String,
}

/// A job array, each of whose tasks runs one shard.
struct JobArray {
    /// Its shards, such as `0-3,7`.
    shards: String,
    job: Job,
}

impl Slurm {
    /// Submits the shards that are missing and the merge, unless a merge of this plan is already waiting or running.
    pub fn submit(&self, plan: &Plan) -> Result<Submitted> {
        if let Some(merge) = self.queued_job(&job_name(plan.path(), "merge"))? {
            return Ok(Submitted { arrays: Vec::new(), merge, is_earlier: true });
        }
        store::durable::create_folder(&self.logs)?;

        let mut arrays = Vec::new();
        for array in self.job_arrays(plan.path(), &plan.missing()?, self.max_array_size())? {
            let id = array.job.submit()?;
            arrays.push((id, array.shards));
        }

        let array_ids: Vec<_> = arrays.iter().map(|(id, _)| id.as_str()).collect();
        let merge = self.merge_job(plan.path(), &array_ids)?.submit()?;
        Ok(Submitted { arrays, merge, is_earlier: false })
    }

    /// The shell commands that would submit all shards of a plan at this path.
    pub fn scripts(&self, plan: &Path, shards: usize) -> Result<String> {
        let all_shards: Vec<_> = (0..shards).collect();
        let arrays = self.job_arrays(plan, &all_shards, self.max_array_size())?;
        let placeholder_ids = vec!["ARRAY_ID"; arrays.len()];
        let merge = self.merge_job(plan, &placeholder_ids)?;

        let mut commands: Vec<_> = arrays.iter().map(|array| array.job.to_shell_command()).collect();
        commands.push(merge.to_shell_command());
        Ok(commands.join("\n"))
    }

    /// Waits until the merge has left the queue. It is an error if the plan is not merged by then.
    pub fn wait(&self, plan: &Plan, jobs: &Submitted) -> Result<Outcome> {
        self.wait_until_dequeued(jobs)?;
        if let Some(outcome) = plan.outcome()? {
            return Ok(outcome);
        }

        let missing = plan.missing().unwrap_or_default();
        let failure = if missing.is_empty() {
            "the merge has failed".to_owned()
        } else {
            format!("these shards have failed: {}", listed(&missing))
        };
        let logs = self.logs.display();
        Err(Error::Runner(format!("{failure}; see the logs in {logs}, and repeat this command to run what is missing")))
    }

    /// The arrays that run these shards, which are sorted.
    ///
    /// The indices of an array's tasks must be below `array_size`, so later arrays add an offset to get their shards.
    fn job_arrays(&self, plan: &Path, shards: &[usize], array_size: usize) -> Result<Vec<JobArray>> {
        let mut arrays = Vec::new();
        for array_shards in shards.chunk_by(|a, b| a / array_size == b / array_size) {
            let offset = array_shards[0] / array_size * array_size;
            let task_indices: Vec<_> = array_shards.iter().map(|shard| shard - offset).collect();

            let mut options = self.sbatch_options(plan, "shard", &self.shard);
            options.push(format!("--array={}", listed(&task_indices)));
            options.push(self.output_option("%x-%A_%a")?);

            let command = self.worker_command(plan, "shard", &self.shard);
            let job = Job::new(options, &format!("{command} --shard_index $(({offset} + SLURM_ARRAY_TASK_ID))"));
            arrays.push(JobArray { shards: listed(array_shards), job });
        }
        Ok(arrays)
    }

    /// The merge starts when all of these arrays have succeeded, and is cancelled if one fails.
    fn merge_job(&self, plan: &Path, array_ids: &[&str]) -> Result<Job> {
        let mut options = self.sbatch_options(plan, "merge", &self.merge);
        options.push(self.output_option("%x-%j")?);
        if !array_ids.is_empty() {
            options.push(format!("--dependency=afterok:{}", array_ids.join(":")));
            options.push("--kill-on-invalid-dep=yes".to_owned());
        }
        Ok(Job::new(options, &self.worker_command(plan, "merge", &self.merge)))
    }

    /// The options that every job has. `step` is `shard` or `merge`.
    fn sbatch_options(&self, plan: &Path, step: &str, resources: &Resources) -> Vec<String> {
        let mut options = vec![
            "--parsable".to_owned(),
            format!("--job-name={}", job_name(plan, step)),
            "--ntasks=1".to_owned(),
            format!("--cpus-per-task={}", resources.core_count()),
        ];
        if let Some(memory) = &resources.memory {
            options.push(format!("--mem={memory}"));
        }
        if let Some(time) = &resources.time {
            options.push(format!("--time={time}"));
        }
        options.extend_from_slice(&self.options);
        options
    }

    /// The option that sends a job's log to a file with this pattern for a name.
    ///
    /// SLURM expands `%` in the folder too, and nothing at all where there is a backslash.
    fn output_option(&self, name_pattern: &str) -> Result<String> {
        let folder = std::path::absolute(&self.logs).at(&self.logs)?.display().to_string();
        if folder.contains('\\') {
            return Err(Error::Usage(format!("SLURM cannot log to {folder}, for its backslash; set --slurm_logs")));
        }
        Ok(format!("--output={}/{name_pattern}.log", folder.replace('%', "%%")))
    }

    /// The shell command that runs a step on a node.
    fn worker_command(&self, plan: &Path, step: &str, resources: &Resources) -> String {
        let program = quoted(&self.program.to_string_lossy());
        let plan = quoted(&plan.to_string_lossy());
        format!("{program} {step} {plan} --direct_num_workers {}", resources.core_count())
    }
}

impl Resources {
    fn core_count(&self) -> usize {
        self.cores.map_or(1, NonZeroUsize::get)
    }
}

impl Job {
    fn new(options: Vec<String>, command: &str) -> Self {
        Self { options, script: format!("#!/bin/sh\nexec {command}\n") }
    }

    /// Returns the job's id.
    fn submit(&self) -> Result<String> {
        let options: Vec<_> = self.options.iter().map(String::as_str).collect();
        let answer = run("sbatch", &options, &self.script)?;

        // The answer may name a cluster after the id.
        let id = answer.trim().split(';').next().unwrap_or_default();
        Ok(id.to_owned())
    }

    /// What a user would type to submit the job.
    fn to_shell_command(&self) -> String {
        let options: Vec<_> = self.options.iter().map(|option| quoted(option)).collect();
        format!("sbatch {} <<'END'\n{}END\n", options.join(" "), self.script)
    }
}

/// The name is the same for each submission of a plan, so that a later one can find the jobs of an earlier one.
fn job_name(plan: &Path, step: &str) -> String {
    format!("weather-mv-{step}-{:.8}", Digest::of_json(&plan))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slurm() -> Slurm {
        Slurm { program: "/bin/weather-mv".into(), logs: "/logs".into(), ..Slurm::default() }
    }

    #[test]
    fn the_command_that_submits_shards() {
        let mut slurm = slurm();
        slurm.options = vec!["--comment=two words".to_owned()];
        slurm.shard =
            Resources { cores: NonZeroUsize::new(4), memory: Some("4G".to_owned()), time: Some("30".to_owned()) };
        let plan = Path::new("/plan.json");

        let arrays = slurm.job_arrays(plan, &[0, 1, 2, 3, 7], 1001).unwrap();

        let expected = format!(
            "sbatch --parsable --job-name={} --ntasks=1 --cpus-per-task=4 --mem=4G --time=30 '--comment=two words' \
             --array=0-3,7 --output=/logs/%x-%A_%a.log <<'END'\n\
             #!/bin/sh\n\
             exec /bin/weather-mv shard /plan.json --direct_num_workers 4 --shard_index $((0 + SLURM_ARRAY_TASK_ID))\n\
             END\n",
            job_name(plan, "shard")
        );
        assert_eq!(arrays.len(), 1);
        assert_eq!(arrays[0].job.to_shell_command(), expected);
    }

    #[test]
    fn shards_beyond_the_array_size_get_an_offset() {
        let arrays = slurm().job_arrays(Path::new("plan"), &[8, 9, 10, 31, 32, 39], 10).unwrap();

        let expected = [("8-9", "8-9", 0), ("10", "0", 10), ("31-32,39", "1-2,9", 30)];
        assert_eq!(arrays.len(), expected.len());
        for (array, (shards, tasks, offset)) in arrays.iter().zip(expected) {
            assert_eq!(array.shards, shards);
            assert!(array.job.options.contains(&format!("--array={tasks}")), "{:?}", array.job.options);
            assert!(array.job.script.ends_with(&format!("$(({offset} + SLURM_ARRAY_TASK_ID))\n")));
        }
    }

    #[test]
    fn the_merge_depends_on_the_arrays_if_there_are_any() {
        let options = |array_ids| slurm().merge_job(Path::new("plan"), array_ids).unwrap().options.join(" ");

        assert!(options(&["11", "12"]).ends_with(" --dependency=afterok:11:12 --kill-on-invalid-dep=yes"));
        assert!(options(&[]).ends_with(" --cpus-per-task=1 --output=/logs/%x-%j.log"));
    }

    /// Python's `shlex.split` reads the two paths back from the expected command.
    #[test]
    fn paths_are_quoted_for_the_shell() {
        let slurm = Slurm { program: "/my tools/weather-mv".into(), ..slurm() };

        let job = slurm.merge_job(Path::new("/it's/$HOME;*.json"), &[]).unwrap();

        let command = r"exec '/my tools/weather-mv' merge '/it'\''s/$HOME;*.json' --direct_num_workers 1";
        assert_eq!(job.script, format!("#!/bin/sh\n{command}\n"));
    }

    #[test]
    fn the_folder_of_logs_is_no_pattern() {
        let option = |logs: &str| Slurm { logs: logs.into(), ..slurm() }.output_option("%j");

        assert_eq!(option("/100%j").unwrap(), "--output=/100%%j/%j.log");
        assert!(matches!(option(r"/a\b"), Err(Error::Usage(_))));
    }
}

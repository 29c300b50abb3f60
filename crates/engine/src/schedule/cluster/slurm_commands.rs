//! Runs SLURM's commands, and asks them about the queue and the cluster's limits.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::slurm::{Slurm, Submitted};
use crate::{Error, Result};

/// SLURM's own default for `MaxArraySize`.
const DEFAULT_ARRAY_SIZE: usize = 1001;
const FIRST_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Administrators ask that the controller is not polled often.
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(30);
/// The controller may fail to answer this many times in a row.
const MAX_FAILED_POLLS: u32 = 10;

impl Slurm {
    /// The option that makes a command ask the cluster that jobs are submitted to, if that is not the local one.
    fn clusters_option(&self) -> Option<String> {
        let clusters = clusters_in(&self.options).or_else(|| std::env::var("SBATCH_CLUSTERS").ok())?;
        Some(format!("--clusters={clusters}"))
    }

    /// The cluster's limit on arrays, or SLURM's default if the cluster does not answer.
    pub(super) fn max_array_size(&self) -> usize {
        let clusters = self.clusters_option();
        let arguments: Vec<_> = clusters.as_deref().into_iter().chain(["show", "config"]).collect();
        parse_max_array_size(&run("scontrol", &arguments, "").unwrap_or_default())
    }

    /// The user's jobs in all partitions, also hidden ones.
    fn squeue(&self, options: &[&str]) -> Result<String> {
        let clusters = self.clusters_option();
        let mut arguments = vec!["--noheader", "--me", "--all"];
        arguments.extend(clusters.as_deref());
        arguments.extend(options);
        run("squeue", &arguments, "")
    }

    /// The id of a job of this name that is running, or that is waiting and can still start.
    pub(super) fn queued_job(&self, name: &str) -> Result<Option<String>> {
        let queue = self.squeue(&["--format=%i %r", "--name", name])?;
        for line in queue.lines().filter(|line| !line.starts_with("CLUSTER:")) {
            if let Some((id, reason)) = line.split_once(' ')
                && reason != "DependencyNeverSatisfied"
            {
                return Ok(Some(id.to_owned()));
            }
        }
        Ok(None)
    }

    /// Polls the queue, less and less often, until it has none of these jobs.
    pub(super) fn wait_until_dequeued(&self, jobs: &Submitted) -> Result<()> {
        let is_ours = |id: &str| id == jobs.merge || jobs.arrays.iter().any(|(array_id, _)| id == array_id);

        let mut interval = FIRST_POLL_INTERVAL;
        let mut failed_polls = 0;
        loop {
            std::thread::sleep(interval);
            interval = MAX_POLL_INTERVAL.min(interval * 9 / 8);

            match self.squeue(&["--format=%F"]) {
                Ok(queue) if queue.lines().any(is_ours) => failed_polls = 0,
                Ok(_) => return Ok(()),
                Err(error) if failed_polls == MAX_FAILED_POLLS => return Err(error),
                Err(_) => failed_polls += 1,
            }
        }
    }
}

/// The clusters that options of `sbatch` name.
fn clusters_in(options: &[String]) -> Option<String> {
    let is_flag = |word: &str| matches!(word, "-M" | "--cluster" | "--clusters");
    options.iter().enumerate().rev().find_map(|(index, option)| match option.split_once('=') {
        Some((flag, clusters)) => is_flag(flag).then(|| clusters.to_owned()),
        None if is_flag(option) => options.get(index + 1).cloned(),
        None => option.strip_prefix("-M").map(|clusters| clusters.trim().to_owned()),
    })
}

/// The lesser of `MaxArraySize` and `max_array_tasks`.
fn parse_max_array_size(config: &str) -> usize {
    let limits = ["MaxArraySize", "max_array_tasks"].into_iter().filter_map(|key| positive_setting(config, key));
    limits.min().unwrap_or(DEFAULT_ARRAY_SIZE)
}

/// The number after `key =` or `key=`, unless it is 0.
fn positive_setting(config: &str, key: &str) -> Option<usize> {
    let (_, after_key) = config.split_once(key)?;
    let value = after_key.trim_start_matches([' ', '=']);
    let digits = value.split(|character: char| !character.is_ascii_digit()).next()?;
    digits.parse().ok().filter(|&number| number > 0)
}

/// Runs one of SLURM's commands, and returns what it prints.
pub(super) fn run(program: &str, args: &[&str], input: &str) -> Result<String> {
    match run_with_input(program, args, input) {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(output) => {
            let message = String::from_utf8_lossy(&output.stderr);
            let one_line = message.split_whitespace().collect::<Vec<_>>().join(" ");
            Err(Error::Runner(one_line))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(Error::Runner(format!("{program} is not on the PATH; run this on a login node of the cluster")))
        }
        Err(error) => Err(Error::Runner(format!("{program}: {error}"))),
    }
}

fn run_with_input(program: &str, args: &[&str], input: &str) -> io::Result<std::process::Output> {
    let mut child =
        Command::new(program).args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;

    // A command that refuses its options does not read on.
    child.stdin.take().expect("it is piped").write_all(input.as_bytes()).ok();
    child.wait_with_output()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lesser_limit_is_the_array_size() {
        let both = "MaxArraySize            = 5000\nSchedulerParameters     = max_array_tasks=300,bf_continue\n";

        assert_eq!(parse_max_array_size(both), 300);
        assert_eq!(parse_max_array_size("MaxArraySize            = 5000\nMaxJobCount = 10\n"), 5000);
        assert_eq!(parse_max_array_size("MaxArraySize            = 0\n"), 1001);
        assert_eq!(parse_max_array_size(""), 1001);
    }
}

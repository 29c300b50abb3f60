//! How much memory this process may use.

use rustix::process::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// The least of what the machine has, and of what its control group, SLURM and `ulimit` allow, in bytes.
pub(crate) fn limit() -> u64 {
    let of_slurm = granted_by_slurm(|name| std::env::var(name).ok()?.parse().ok());
    let [of_address_space, of_data] = [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current);
    [of_system(), of_slurm, of_address_space, of_data].into_iter().flatten().min().unwrap_or(u64::MAX)
}

/// The memory of the machine, or that of this process's control group if it has less.
fn of_system() -> Option<u64> {
    let mut system = System::new().ok()?;
    let id = sysinfo::get_current_pid().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[id]),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );

    let of_control_group = system.process(id).and_then(Process::cgroup_limits).map(|limits| limits.total_memory);
    of_control_group.into_iter().chain([system.total_memory()]).filter(|&bytes| bytes > 0).min()
}

/// SLURM's variables count mebibytes, and 0 stands for all that the node has.
fn granted_by_slurm(variable: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let by_core = || variable("SLURM_MEM_PER_CPU")?.checked_mul(variable("SLURM_CPUS_ON_NODE").unwrap_or(1));
    let mebibytes = variable("SLURM_MEM_PER_NODE").or_else(by_core).filter(|&mebibytes| mebibytes > 0)?;
    mebibytes.checked_mul(1 << 20)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slurm_grants_memory_by_node_or_by_core() {
        let granted = |set: &[(&str, u64)]| granted_by_slurm(|name| Some(set.iter().find(|it| it.0 == name)?.1));
        assert_eq!(granted(&[("SLURM_MEM_PER_NODE", 500)]), Some(500 << 20));
        assert_eq!(granted(&[("SLURM_MEM_PER_CPU", 500), ("SLURM_CPUS_ON_NODE", 4)]), Some(2000 << 20));
        assert_eq!(granted(&[("SLURM_MEM_PER_NODE", 0)]), None);
        assert_eq!(granted(&[]), None);
    }
}

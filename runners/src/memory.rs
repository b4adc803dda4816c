//! Whether the machine has room for a run.

use std::io::{self, Write};

use rlburn_agents::{Agent, Weights};
use rlburn_algos::Algorithm;
use rlburn_core::{Error, Ranks, Result, Space, StateWriter};
use rlburn_samplers::Sampler;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// The memory that a run will take on this machine, in bytes, as it was judged when the run was built.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct MemoryEstimate {
    /// Its replay, as far as the run's steps will fill that.
    pub replay: u64,
    /// Roughly, its networks, their optimizers, and the batches and activations of an update.
    pub networks: u64,
    /// What the machine or this process's cgroup had free, on a system that says.
    pub free: Option<u64>,
    /// The ranks on this machine, which the estimates count together.
    pub(crate) ranks_here: u64,
}

impl MemoryEstimate {
    /// The estimate for a run of `steps` steps over all of the algorithm's ranks.
    pub(crate) fn of<A: Agent>(
        sampler: &impl Sampler,
        agent: &A,
        algorithm: &impl Algorithm<A>,
        steps: u64,
    ) -> Result<Self> {
        let ranks = algorithm.ranks();
        let ranks_here = count_on_this_machine(&ranks)?;
        let preview = sampler.preview(agent);
        let replay = algorithm.bytes_to_come(&preview, steps.div_ceil(ranks.count() as u64));
        let replay = replay.unwrap_or_else(|| algorithm.bytes_when_full(&preview));
        let samples = sampler.samples(agent);
        let rows = algorithm.rows_per_update(&samples).max(sampler.envs());
        // One batch may be collected while another is learned from.
        let batches = 2 * samples.inputs.observation.values().as_bytes().len() as u64;
        Ok(Self {
            replay: replay.saturating_mul(ranks_here),
            networks: (network_bytes(agent, rows as u64)? + batches).saturating_mul(ranks_here),
            free: Self::free_now(),
            ranks_here,
        })
    }

    /// What the machine or this process's cgroup has free now, on a system that says.
    #[doc(hidden)]
    pub fn free_now() -> Option<u64> {
        free().map(|(bytes, _)| bytes)
    }

    /// Refuses a run that does not fit.
    pub(crate) fn check(&self) -> Result<()> {
        let Some((free, owner)) = free().filter(|(free, _)| self.replay.saturating_add(self.networks) > *free) else {
            return Ok(());
        };
        let [replay, networks, free] = [self.replay, self.networks, free].map(size);
        let shortage = format!("but {owner} has {free} free");
        Err(if self.replay >= self.networks {
            let advice = "lower it or, for images, set `replay.compress`";
            let need = format!("takes {replay} of memory by the end of the run, beside {networks} for the networks");
            Error::setting("replay.size", format!("{need}, {shortage}: {advice}"))
        } else {
            let advice = "lower `model.hidden_sizes`, or `algo.batch_size` (on-policy: raise `algo.minibatches`)";
            let need =
                format!("the networks and an update take about {networks} of memory, beside {replay} for replay");
            Error::Invalid(format!("{need}, {shortage}: {advice}"))
        })
    }

    /// The estimate in a sentence, if the run has replay.
    pub(crate) fn describe(&self) -> Option<String> {
        let free = self.free.map_or(String::new(), |free| format!(", of {} free", size(free)));
        let replay = size(self.replay);
        let networks = size(self.networks);
        (self.replay > 0)
            .then(|| format!("replay will take about {replay} of memory, and the networks {networks}{free}"))
    }
}

/// What is wrong, if replay is to grow by `bytes`.
pub(crate) fn shortage(bytes: u64) -> Option<String> {
    let (free, owner) =
        Some(bytes).filter(|bytes| *bytes > 0).and_then(|_| free()).filter(|(free, _)| bytes > *free)?;
    Some(format!("replay needs another {}, but {owner} has {} free", size(bytes), size(free)))
}

fn size(bytes: u64) -> String {
    match bytes as f64 {
        bytes @ ..1e6 => format!("{:.0} kB", (bytes / 1e3).ceil()),
        bytes @ 1e6..1e9 => format!("{:.1} MB", bytes / 1e6),
        bytes => format!("{:.2} GB", bytes / 1e9),
    }
}

fn count_on_this_machine(ranks: &Ranks) -> Result<u64> {
    let machines = ranks.gather(System::host_name().ok())?;
    Ok(machines.iter().filter(|name| **name == machines[ranks.rank()]).count() as u64)
}

/// Each network has its weights, their gradients and Adam's two moments, and its activations for `rows` observations.
fn network_bytes(agent: &impl Agent, rows: u64) -> Result<u64> {
    struct Counter(u64);
    impl Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len() as u64;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    // Only the networks that act show their shapes. The saved state shows how many more there are, such as targets.
    let weights = agent.weights();
    let acting: u64 = weights.tensors.entries.iter().map(|entry| size_of_val(&entry.values[..]) as u64).sum();
    let mut saved = Counter(0);
    agent.save(&mut StateWriter::new(&mut saved))?;
    let all = saved.0.max(acting);
    // The backward pass takes half as much again, and at least as much as one network's.
    let passes = (3 * all / (2 * acting).max(1)).clamp(2, 24);
    let activations = activations_per_row(&weights, &agent.spec().observation) * size_of::<f32>() as u64;
    Ok(4 * all + rows * (passes * activations + 2 * agent.spec().observation_bytes() as u64))
}

/// The outputs of every dense layer and convolution, for one observation.
fn activations_per_row(weights: &Weights, observation: &Space) -> u64 {
    let strides = weights.model.get("strides").and_then(|strides| strides.as_array()).into_iter().flatten();
    let pixels = observation.shape().iter().skip(1).product::<usize>() as u64;
    let shrink = |places: &mut u64, stride: u64| {
        *places = places.div_ceil((stride * stride).max(1));
        Some(*places)
    };
    let mut places = strides.filter_map(|stride| stride.as_u64()).scan(pixels, shrink).cycle();
    let outputs = |shape: &[usize]| match *shape {
        [outputs, _] => outputs as u64,
        [channels, _, _, _] => channels as u64 * places.next().unwrap_or(1),
        _ => 0,
    };
    weights.tensors.entries.iter().map(|entry| &entry.shape[..]).map(outputs).sum()
}

/// The free bytes, and whose they are, on a system that says.
fn free() -> Option<(u64, &'static str)> {
    let mut system = System::new().ok()?;
    let own = sysinfo::get_current_pid().ok()?;
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    // A cgroup's own count of free memory counts cached files as used.
    let cgroup = system.process(own).and_then(|process| process.cgroup_limits());
    let cgroup = cgroup.map(|limits| (limits.total_memory.saturating_sub(limits.rss), "this process's cgroup"));
    let machine = Some((system.available_memory(), "this machine")).filter(|(bytes, _)| *bytes > 0);
    machine.into_iter().chain(cgroup).min()
}

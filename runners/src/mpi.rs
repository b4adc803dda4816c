//! Ranks that MPI joins.

use std::mem::ManuallyDrop;
use std::sync::Mutex;

use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use rlburn_core::{Error, ProcessGroup, Ranks, Result};

/// Whether MPI may be called. It takes one thread at a time.
static IS_OPEN: Mutex<bool> = Mutex::new(false);

/// This process's part in an MPI job. End it with [`finish`](Self::finish).
///
/// If it is dropped instead, as after an error or a panic, `mpirun` ends the other ranks when this one exits.
pub struct Mpi {
    universe: ManuallyDrop<Universe>,
    rank_on_machine: usize,
}

impl Mpi {
    /// Joins the processes that `mpirun` or `srun` started. A process can do so once.
    pub fn start() -> Result<Self> {
        let started = mpi::initialize_with_threading(Threading::Serialized);
        let (universe, threading) = started.ok_or_else(|| Error::Invalid("MPI has been started already".into()))?;
        if threading < Threading::Serialized {
            return Err(Error::Failed("this MPI may be called only from a process's first thread".into()));
        }
        let rank_on_machine = universe.world().split_shared(0).rank() as usize;
        set_open(true);
        Ok(Self { universe: ManuallyDrop::new(universe), rank_on_machine })
    }

    /// All of the job's ranks.
    pub fn ranks(&self) -> Ranks {
        let world = self.universe.world();
        Ranks::new(World { rank: world.rank() as usize, count: world.size() as usize })
    }

    /// This process's local rank, among those of its machine, by which to choose a GPU.
    pub fn rank_on_machine(&self) -> usize {
        self.rank_on_machine
    }

    /// Waits for the others to finish too.
    pub fn finish(self) {
        set_open(false);
        drop(ManuallyDrop::into_inner(self.universe));
    }

    /// Ends every rank at once, with this exit status.
    pub fn abort(self, status: u8) -> ! {
        self.universe.world().abort(status.into())
    }
}

fn set_open(is_open: bool) {
    IS_OPEN.lock().into_iter().for_each(|mut own| *own = is_open);
}

#[derive(Debug)]
struct World {
    rank: usize,
    count: usize,
}

/// MPI itself ends the job if a call fails.
fn call<T>(work: impl FnOnce(SimpleCommunicator) -> T) -> Result<T> {
    let guard = IS_OPEN.lock().ok().filter(|is_open| **is_open);
    guard.map(|_guard| work(SimpleCommunicator::world())).ok_or_else(|| Error::Failed("MPI has been finished".into()))
}

impl ProcessGroup for World {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.count
    }

    fn sum(&self, own: &[f32], sum: &mut [f32]) -> Result<()> {
        call(|world| world.all_reduce_into(own, sum, SystemOperation::sum()))
    }

    fn gather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        let mut lens = vec![0u64; self.count];
        call(|world| world.all_gather_into(&(own.len() as u64), &mut lens[..]))?;
        let too_long = |_| Error::Failed("the ranks have more than 2 GB to tell each other".into());
        let mut all = vec![0u8; i32::try_from(lens.iter().sum::<u64>()).map_err(too_long)? as usize];
        let lens = Vec::from_iter(lens.iter().map(|&len| len as i32));
        let starts = Vec::from_iter(lens.iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len))));
        call(|world| {
            world.all_gather_varcount_into(own, &mut PartitionMut::new(&mut all[..], &lens[..], &starts[..]))
        })?;
        Ok(starts.iter().zip(lens).map(|(&start, len)| all[start as usize..][..len as usize].to_vec()).collect())
    }
}

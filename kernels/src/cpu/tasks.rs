//! Sharing work among the threads of rayon's current pool.

use rayon::prelude::*;

/// Fewer multiply-adds than this take less time than waking a thread does.
const WORTH_SHARING: usize = 1 << 21;

/// Runs `work` on each job, in any order. `cost` is that of all jobs together, in multiply-adds or their equivalent.
pub(super) fn run<J: Send>(cost: usize, jobs: impl Iterator<Item = J>, work: impl Fn(J) + Sync + Send) {
    if cost < WORTH_SHARING || rayon::current_num_threads() == 1 {
        jobs.for_each(work);
    } else {
        jobs.collect::<Vec<_>>().into_par_iter().with_max_len(1).for_each(work);
    }
}

/// Into how many jobs to cut work of this cost, where the cut changes no result.
pub(super) fn shares(cost: usize) -> usize {
    if cost < WORTH_SHARING { 1 } else { rayon::current_num_threads() }
}

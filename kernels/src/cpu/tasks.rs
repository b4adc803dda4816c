//! Sharing work among the threads of rayon's current pool.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// Fewer multiply-adds than this take less time than waking a thread does.
const WORTH_SHARING: usize = 1 << 21;

/// How long a thread that has run out of jobs stays awake for the others to finish theirs. Layers follow each other
/// within microseconds, and a thread that had gone to sleep would miss the start of the next.
const PATIENCE: Duration = Duration::from_micros(200);

/// Runs `work` on each job, in any order. `cost` is that of all jobs together, in multiply-adds or their equivalent.
///
/// A thread starts at the same fraction of the jobs in every call, so it mostly reads what it wrote in the last layer.
pub(crate) fn run<J: Send>(cost: usize, jobs: impl ExactSizeIterator<Item = J>, work: impl Fn(J) + Sync) {
    let threads = threads_for(cost).min(jobs.len());
    if threads <= 1 {
        return jobs.for_each(work);
    }
    let unfinished = AtomicUsize::new(jobs.len());
    let jobs = Vec::from_iter(jobs.map(|job| Mutex::new(Some(job))));
    let pool = rayon::current_num_threads();
    let caller = rayon::current_thread_index().unwrap_or(0);
    let take_part = || {
        let place = rayon::current_thread_index().map_or(0, |index| (index + pool - caller) % pool);
        let (before, after) = jobs.split_at(place * jobs.len() / pool);
        for job in after.iter().chain(before.iter().rev()).filter_map(|job| job.try_lock().ok()?.take()) {
            work(job);
            unfinished.fetch_sub(1, Ordering::Relaxed);
        }
        let start = Instant::now();
        while unfinished.load(Ordering::Relaxed) > 0 && start.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
    };
    rayon::in_place_scope(|scope| {
        (1..threads).for_each(|_| scope.spawn(|_| take_part()));
        take_part();
    });
}

/// Among how many threads work of this cost is shared.
pub(super) fn threads_for(cost: usize) -> usize {
    if cost < WORTH_SHARING { 1 } else { rayon::current_num_threads() }
}

//! What clusters do differently, on stand-ins for Slurm's commands and for a file system that has no locks.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::shell::{SHORT, Shell, signal, wait_until};

impl Shell {
    /// Puts a script in `bin/`.
    fn install(&self, name: &str, script: &str) {
        self.write(&format!("bin/{name}"), &format!("#!/bin/bash\n{script}"));
        fs::set_permissions(self.path("bin").join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn search_path(&self) -> String {
        format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap())
    }
}

#[test]
fn a_task_that_is_out_of_time_requeues_itself_alone() {
    let shell = Shell::new();
    shell.write("grid.toml", "base = 'cartpole-dqn'\nseeds = [0, 1]\nset.run.steps = 1e12");
    shell.install("sbatch", "echo 70");
    shell.install("scontrol", "echo \"$@\" >requeued");
    assert!(
        shell.command("sweep grid.toml --out all --slurm").env("PATH", shell.search_path()).status().unwrap().success()
    );

    // The last task has the array's own id.
    let ids = [("SLURM_JOB_ID", "70"), ("SLURM_ARRAY_JOB_ID", "70"), ("SLURM_ARRAY_TASK_ID", "1")];
    let mut bash = Command::new("bash");
    bash.current_dir(shell.path("")).env("PATH", shell.search_path()).envs(ids);
    let mut task = bash.arg("all/slurm/sweep.sh").spawn().unwrap();
    wait_until(|| shell.path("all/seed-1/status.json").exists());
    signal("USR1", &task);
    assert_eq!(task.wait().unwrap().code(), Some(143));
    assert_eq!(shell.text("requeued"), "requeue 70_1\n");
}

#[test]
fn a_sweep_past_the_size_of_an_array_is_submitted_in_parts() {
    let shell = Shell::new();
    shell.write("grid.toml", &format!("base = 'cartpole-dqn'\nseeds = {:?}", Vec::from_iter(0..1002)));
    shell.install("sbatch", "cat \"${@: -1}\" >>submitted; grep -c array= submitted");
    shell.install("squeue", "echo \"$@\"");
    let sweep =
        || shell.command("sweep grid.toml --out all --slurm --device cuda").env("PATH", shell.search_path()).output();
    assert!(String::from_utf8(sweep().unwrap().stdout).unwrap().contains("1002 of 1002 runs as job 1, 2"));

    let submitted = shell.text("submitted");
    assert!(submitted.contains("--array=0-999 ") && submitted.contains("--array=0-1 "));
    assert!((0..1002).all(|seed| submitted.matches(&format!("/seed-{seed}\n")).count() == 1));
    assert!(submitted.contains("--cpus-per-task=3") && submitted.contains("--threads 3"));
    assert!(String::from_utf8(sweep().unwrap().stderr).unwrap().contains("`scancel 1 2`"));
}

#[test]
fn without_locks_runs_and_sweeps_go_on_with_a_warning() {
    let shell = Shell::new();
    shell.write("noflock.c", "#include <errno.h>\nint flock(int file, int operation) { errno = ENOSYS; return -1; }");
    let compiled = Command::new("cc").current_dir(shell.path("")).args(["-shared", "-fPIC", "noflock.c"]).status();
    assert!(compiled.unwrap().success());
    shell.write("grid.toml", "base = 'cartpole-dqn'\nseeds = [0, 1]\nset.run.steps = 8");
    for arguments in
        [&format!("train cartpole-dqn {SHORT} --out run"), "resume run --steps 500", "sweep grid.toml --out all"]
    {
        let output = shell.command(arguments).env("LD_PRELOAD", shell.path("a.out")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && said.contains("cannot be locked"), "{said}");
    }
}

#[test]
fn more_threads_than_cores_are_warned_of() {
    let shell = Shell::new();
    let train = format!("train cartpole-dqn {SHORT}");
    assert!(!shell.said(&format!("{train} --threads 1")).contains("may use only"));
    let cores = std::thread::available_parallelism().unwrap().get();
    let said = shell.said(&format!("{train} --threads {}", cores + 1));
    assert!(said.contains(&format!("but this process may use only {cores} core")));
}

#[test]
fn a_process_among_others_can_say_that_it_is_not_joined() {
    let shell = Shell::new();
    let mut train = shell.command(&format!("train cartpole-dqn {SHORT} --out run --not-joined"));
    assert!(train.env("SLURM_STEP_NUM_TASKS", "4").output().unwrap().status.success());
    assert!(shell.text("run/status.json").contains("finished"));
}

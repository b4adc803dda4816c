//! The binary, as several ranks.

use std::fs;
use std::process::{Command, Output, Stdio};

use rlburn_models::WeightsFile;
use serde_json::Value;

use crate::mpirun;
use crate::shell::{Shell, wait_until};

/// Runs with several checkpoints, that take about a second.
const LONG: &str = "cartpole-dqn --steps 12000 --checkpoint-every 2000 --set run.log_every=3000 --set \
    replay.prioritized=true --set run.evaluate_at_logs=true --set eval.episodes=3";

impl Shell {
    fn ranks(&self, count: usize, arguments: &str) -> Command {
        let mut command = mpirun(count, env!("CARGO_BIN_EXE_rlburn"));
        command.current_dir(self.path("")).args(arguments.split_whitespace()).args(["--threads", "1", "--json"]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn json_of_two(&self, arguments: &str) -> Value {
        let Output { status, stdout, stderr } = self.ranks(2, arguments).output().unwrap();
        let said = String::from_utf8_lossy(&stderr);
        assert!(status.success() && !said.contains("differ"), "{arguments}: {said}");
        serde_json::from_slice(&stdout).unwrap()
    }

    #[track_caller]
    fn assert_ranks_fail(&self, count: usize, arguments: &str, status: i32, words: &str) {
        let output = self.ranks(count, arguments).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && said.contains(words), "{arguments}: {said}");
    }
}

/// At each checkpoint the ranks compare their weights, and say if those differ.
#[test]
fn every_preset_keeps_its_ranks_alike_and_resumes_exactly() {
    let shell = Shell::new();
    for preset in shell.presets().into_iter().filter(|name| !name.ends_with("a3c")) {
        let flags = format!("{} --set run.steps=512 --checkpoint-every 384", shell.short_flags(&preset));
        let whole = shell.json_of_two(&format!("train {preset} {flags} --out {preset}"));
        assert!(whole["updates"].as_u64() > Some(0) && whole["score_mean"].is_number(), "{preset}: {whole}");
        let (expected, last) = (shell.results(&preset), whole["steps"].as_u64().unwrap());

        // As if rank 1 had been killed before it saved its part.
        fs::remove_file(shell.path(&format!("{preset}/checkpoints/{last:012}.rank-1.ckpt"))).unwrap();
        let resumed = shell.json_of_two(&format!("resume {preset}"));
        assert!((384..last).contains(&resumed["resumed_at"].as_u64().unwrap()), "{preset}: {resumed}");
        assert!(shell.results(&preset) == expected, "{preset}");
    }
}

#[test]
fn ranks_normalise_by_the_observations_of_them_all() {
    let shell = Shell::new();
    for preset in ["cartpole-dqn", "cartpole-ppo"] {
        let flags =
            format!("{} --set run.steps=512 --set agent.normalize_observations=true", shell.short_flags(preset));
        let steps = shell.json_of_two(&format!("train {preset} {flags} --out {preset}"))["steps"].as_f64().unwrap();
        let weights = WeightsFile::read(shell.path(&format!("{preset}/model.safetensors"))).unwrap();
        let count = weights.network().get("normalizer.count").unwrap().values[0];
        assert!((f64::from(count) - steps).abs() < 1.0, "{preset}: {count} of {steps}");
    }
}

#[test]
fn when_one_rank_is_killed_or_stopped_all_end_and_the_run_goes_on_exactly() {
    let shell = Shell::new();
    let whole = shell.json_of_two(&format!("train {LONG} --out whole"));
    // A batch of 128 from each rank, and 32 samples for each step after the first 1,000.
    assert_eq!(whole["updates"], 11_000 * 32 / 256);

    for (signal, status) in [("KILL", 137), ("TERM", 143)] {
        let child = shell.ranks(2, &format!("train {LONG} --out {signal}")).spawn().unwrap();
        wait_until(|| shell.path(&format!("{signal}/checkpoints/000000002000.rank-1.ckpt")).exists());
        let last_rank = [&format!("-{signal}"), "--newest", "--parent", &child.id().to_string()].map(String::from);
        assert!(Command::new("pkill").args(last_rank).status().unwrap().success());
        assert_eq!(child.wait_with_output().unwrap().status.code(), Some(status));

        shell.assert_ranks_fail(3, &format!("resume {signal}"), 2, "goes on only with 2, not 3");
        shell.assert_refused(&format!("resume {signal}"), "goes on only with 2, not 1");
        assert!(shell.json_of_two(&format!("resume {signal}"))["resumed_at"].as_u64() < Some(12_000));
        assert!(shell.results(signal) == shell.results("whole"));
    }
}

#[test]
fn ranks_with_unlike_settings_are_refused_unless_they_are_not_joined() {
    let shell = Shell::new();
    let run = |flags: &str| {
        let train = format!("exec \"$0\" train cartpole-a2c --steps 400 --threads 1 {flags}");
        let mut ranks = mpirun(2, "sh");
        ranks.current_dir(shell.path("")).args(["-c", &train, env!("CARGO_BIN_EXE_rlburn")]).output().unwrap()
    };
    for (flags, words) in [
        ("--seed $OMPI_COMM_WORLD_RANK", "`run.seed` is 0 on rank 0 and 1 on rank 1"),
        ("--out run$OMPI_COMM_WORLD_RANK", "is run0 on rank 0 and run1 on rank 1"),
    ] {
        let said = String::from_utf8(run(flags).stderr).unwrap();
        assert!(said.contains(words) && said.contains("--not-joined") && shell.snapshot("").is_empty(), "{said}");
    }
    assert!(run("--seed $OMPI_COMM_WORLD_RANK --out run$OMPI_COMM_WORLD_RANK --not-joined").status.success());
    assert!(shell.weights("run0") != shell.weights("run1"));
}

#[test]
fn what_ranks_cannot_do_is_refused_and_loses_nothing() {
    let shell = Shell::new();
    shell.assert_ranks_fail(2, "train cartpole-a3c --out run", 2, "use `a2c`");
    shell.json_of_two("train cartpole-a2c --steps 4000 --checkpoint-every 1600 --out run");
    shell.assert_ranks_fail(2, "train cartpole-a2c --out run", 2, "already holds a run");

    let (before, parts) = (shell.results("run"), fs::read_dir(shell.path("run/checkpoints")).unwrap());
    let of_rank_1 = parts.map(|part| part.unwrap().path()).filter(|path| path.to_string_lossy().contains("rank-1"));
    of_rank_1.for_each(|path| fs::remove_file(path).unwrap());
    shell.assert_ranks_fail(2, "resume run --steps 8000", 1, "no checkpoint has a whole part for every rank");
    assert!(shell.results("run") == before && fs::read_dir(shell.path("run/checkpoints")).unwrap().count() == 2);
}

#[test]
fn a_run_that_two_ranks_of_a_release_stored_goes_on_as_it_did() {
    let shell = Shell::new();
    shell.copy_in(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/0.1.0/two-ranks").as_ref(), "run");
    let expected = shell.weights("run");
    fs::remove_file(shell.path("run/checkpoints/000000000096.ckpt")).unwrap();
    assert_eq!(shell.json_of_two("resume run")["resumed_at"], 48);
    shell.assert_has_weights_near("run", &expected);
}

//! Killing, signalling and resuming the binary.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::shell::{SHORT, Shell, signal, wait_until};

/// Trains with `flags` alone, and again with a kill.
fn assert_resumes_exactly(shell: &Shell, preset: &str, flags: &str) {
    // One worker is the only form of A3C that repeats, and not even that across a kill.
    let (name, is_a3c) = (format!("{preset}-{}", flags.len()), preset.ends_with("a3c"));
    let flags = format!("{} {flags} --set run.log_every=160 --checkpoint-every 160", shell.short_flags(preset));
    let alone = shell.json(&format!("train {preset} {flags} --workers 2 --out alone-{name}"));
    assert!(alone["steps"] == 400 && alone["updates"].as_u64() > Some(0), "{name}: {alone}");
    let expected = shell.results(&format!("alone-{name}"));
    let is_as_expected = || {
        let found = shell.results(&name);
        if is_a3c { found.1.len() == expected.1.len() } else { found == expected }
    };

    // From the settings that the first run resolved, and on the serial sampler.
    let again = format!("train alone-{name}/config.toml --workers {} --threads 3 --out {name}", 1 + u8::from(is_a3c));
    let mut child = shell.spawn_until(&again, &format!("{name}/checkpoints/000000000160.ckpt"));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(shell.json(&format!("resume {name} --threads 1"))["resumed_at"].as_u64() >= Some(160));
    assert!(is_as_expected(), "{name}");

    // Wherever that kill fell, this is one after the last row was logged.
    fs::remove_file(shell.path(&format!("{name}/checkpoints/000000000400.ckpt"))).unwrap();
    let resumed = shell.json(&format!("resume {name} --workers 2"));
    assert!(resumed["resumed_at"] == 320 && resumed["updates"] == alone["updates"] && is_as_expected(), "{name}");

    // The file of weights holds all that acting needs.
    let played = shell.json(&format!("eval {name} --episodes 2 --set eval.step_limit=20"));
    assert_eq!(played["score_mean"], resumed["score_mean"], "{name}");
    assert_eq!(shell.json(&format!("eval {name} --best --episodes 1 --set eval.step_limit=2"))["episodes"], 1);
}

#[test]
fn every_preset_ends_the_same_when_it_is_killed_and_resumed_with_other_threads() {
    let shell = Shell::new();
    for name in shell.presets() {
        assert_resumes_exactly(
            &shell,
            &name,
            if name.contains("atari") { "--set env.sticky_probability=0.25" } else { "" },
        );
    }
}

#[test]
fn the_presets_for_continuous_actions_do_the_same_on_the_pendulum() {
    let shell = Shell::new();
    for preset in ["sac", "tqc", "td3", "ddpg"] {
        assert_resumes_exactly(&shell, preset, "--env pendulum");
    }
}

#[test]
#[cfg(feature = "atari")]
fn the_algorithms_without_an_atari_preset_do_the_same_on_pong_with_priorities() {
    let shell = Shell::new();
    let flags = "--env atari:pong --set replay.prioritized=true --set model.channels=2,2,2 --set model.centre=true";
    for algorithm in ["averaged-dqn", "sql", "maxsqn", "sac-v", "oc", "ioc"] {
        assert_resumes_exactly(&shell, &format!("cartpole-{algorithm}"), flags);
    }
    assert_resumes_exactly(&shell, "cartpole-sac-v", &format!("{flags} --set agent.gumbel=true"));
    // A graph has no priorities.
    let flags = flags.replace("prioritized", "compress");
    assert_resumes_exactly(&shell, "minatar-ceer", &format!("{flags} --set model.channels=2 --set model.strides=8"));
}

#[test]
#[cfg(unix)]
fn a_signal_stops_a_run_with_a_checkpoint_and_its_own_status() {
    let shell = Shell::new();
    let hangup = cfg!(target_os = "linux").then_some(("HUP", 129));
    for (signal, status) in [("INT", 130), ("TERM", 143)].into_iter().chain(hangup) {
        let train = format!("train cartpole-dqn --steps 1e12 --set run.log_every=100 --out {signal}");
        let mut child = shell.spawn_until(&train, &format!("{signal}/best.safetensors"));
        let refusal = shell.run(&format!("resume {signal}"));
        crate::shell::signal(signal, &child);
        assert_eq!(child.wait().unwrap().code(), Some(status));
        assert!(refusal.status.code() == Some(2) && String::from_utf8_lossy(&refusal.stderr).contains("is in use"));

        let stopped: serde_json::Value = serde_json::from_str(&shell.text(&format!("{signal}/status.json"))).unwrap();
        let steps = stopped["steps"].as_u64().unwrap();
        assert!(stopped["state"] == "stopped" && steps >= 100);
        assert_eq!(shell.json(&format!("resume {signal} --steps {}", steps + 8))["resumed_at"], steps);
        assert!(shell.text(&format!("{signal}/status.json")).contains("finished"));
    }
}

#[test]
#[cfg(unix)]
fn under_nohup_a_hangup_is_ignored_and_the_hint_after_a_stop_can_be_pasted() {
    let shell = Shell::new();
    let mut nohup = Command::new("nohup");
    nohup.current_dir(shell.path("")).arg(env!("CARGO_BIN_EXE_rlburn")).stdout(Stdio::piped()).stderr(Stdio::null());
    let train = "train cartpole-dqn --steps 1e12 --set run.log_every=100 --set eval.episodes=0 --out $HOME`'";
    let mut child = nohup.args(train.split(' ')).spawn().unwrap();
    let rows = || fs::read_to_string(shell.path("$HOME`'/progress.csv")).unwrap_or_default().lines().count();
    wait_until(|| rows() > 1);
    signal("HUP", &child);
    let at_hangup = rows();
    wait_until(|| rows() > at_hangup + 3 || child.try_wait().unwrap().is_some());
    signal("TERM", &child);

    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(143));
    let hint = String::from_utf8(output.stdout).unwrap();
    let echo = format!("printf '%s\\n' {}", hint.split_once("to go on: ").unwrap().1);
    assert!(Command::new("sh").args(["-c", &echo]).output().unwrap().stdout.ends_with(b"\nresume\n$HOME`'\n"));
}

#[test]
fn an_asynchronous_run_is_the_same_wherever_checkpoints_rows_and_kills_fall() {
    let shell = Shell::new();
    for preset in ["cartpole-dqn", "cartpole-r2d1", "cartpole-oc", "pendulum-sac-v", "cartpole-ppo"] {
        assert_resumes_exactly(&shell, preset, "--set run.asynchronous=true");
        let train = format!("train {preset} {} --set run.asynchronous=true", shell.short_flags(preset));
        let pauses = ["", "--set run.checkpoint_minutes=1e-9", "--set run.log_every=48"];
        let weights = pauses.map(|pauses| {
            let run = shell.json(&format!("{train} {pauses}"));
            shell.weights(run["folder"].as_str().unwrap())
        });
        assert!(weights.iter().all(|own| *own == weights[0]), "{preset}");
    }
}

#[test]
fn a_schedule_that_ends_at_zero_before_the_run_does_is_warned_of_before_any_work() {
    let shell = Shell::new();
    shell.write("ppo.toml", "run.steps = 2048\nenv.id = 'cartpole'\nalgo.name = 'ppo'\neval.episodes = 0");
    assert!(!shell.said("train ppo.toml --set optimizer.learning_rate=1e-3 --out ppo").contains("warning"));
    let said = shell.said("resume ppo --steps 4096");
    let warning = said.find("`algo.ratio_clip` has reached 0 by step 2048, so the last 2048 steps").unwrap();
    assert!(warning < said.find("step 4096/4096").unwrap() && said.contains("--load-all"));

    let actor = "--set optimizer.actor_learning_rate=[[0,1e-3],[200,0]]";
    let said = shell.said(&format!("train cartpole-sac-v {SHORT} {actor}"));
    assert!(said.contains("`optimizer.actor_learning_rate` has reached 0 by step 200"));
    let said =
        shell.said("train cartpole-a3c --steps 400 --set optimizer.critic_learning_rate=0 --set eval.episodes=0");
    assert_eq!(said.matches("`optimizer.critic_learning_rate` has reached 0 by step 0").count(), 1);
}

#[test]
fn steps_extend_a_run_but_other_edits_are_refused() {
    let shell = Shell::new();
    for (steps, run) in [(2000, "run"), (4000, "long")] {
        shell.json(&format!("train cartpole-dqn --steps {steps} --set run.log_every=1e3 --out {run}"));
    }
    let config = shell.text("run/config.toml");
    for (old, new, words) in
        [("n_step = 3", "n_step = 5", "`algo.n_step` was 3 and is 5"), ("\nsteps = 2000", "\nsteps = 9000", "--steps")]
    {
        fs::write(shell.path("run/config.toml"), config.replace(old, new)).unwrap();
        shell.assert_refused("resume run", words);
    }
    shell.assert_refused("resume long --set algo.n_step=5", "--set is refused");
    shell.assert_refused("resume long --steps 100", "has taken 4000 already");
    shell.assert_refused("resume nowhere", "holds no run");

    // Another spelling is no edit.
    fs::write(shell.path("run/config.toml"), config.replace("\nsteps = 2000", "\nsteps = 2e3").replace('\n', "\r\n"))
        .unwrap();
    assert_eq!(shell.json("resume run --steps 4000")["resumed_at"], 2000);
    assert!(shell.read("run/model.safetensors") == shell.read("long/model.safetensors"));
    assert_eq!(shell.text("run/config.toml"), shell.text("long/config.toml"));

    shell.json("train cartpole-a2c --steps 1024 --set optimizer.learning_rate=[[0,1e-3],[1024,0]] --out still");
    assert!(!shell.text("still/debug.log").contains("has reached 0"));
    shell.json("resume still --steps 2048");
    assert_eq!(shell.text("still/debug.log").matches("`optimizer.learning_rate` has reached 0").count(), 1);

    if cfg!(feature = "ndarray") {
        shell.json("resume run --steps 4100 --device ndarray");
        assert!(shell.text("run/debug.log").contains("not exact, since it was saved on"));
    }
}

#[test]
fn a_run_that_was_killed_before_its_first_checkpoint_starts_from_its_settings() {
    let shell = Shell::new();
    shell.json(&format!("train cartpole-dqn {SHORT} --out alone"));
    fs::create_dir(shell.path("run"))
        .and_then(|()| fs::copy(shell.path("alone/config.toml"), shell.path("run/config.toml")))
        .unwrap();
    assert_eq!(shell.json("resume run")["resumed_at"], 0);
    assert!(shell.results("run") == shell.results("alone"));
}

#[test]
fn a_checkpoint_needs_no_other_file() {
    let shell = Shell::new();
    shell.json(&format!("train cartpole-dqn {SHORT} --out first"));
    shell.json(&format!("train cartpole-dqn {SHORT} --load-all first --checkpoint-every 200 --out alone"));
    fs::remove_dir_all(shell.path("first")).and_then(|()| fs::create_dir_all(shell.path("run/checkpoints"))).unwrap();
    fs::copy(shell.path("alone/checkpoints/000000000200.ckpt"), shell.path("run/checkpoints/000000000200.ckpt"))
        .unwrap();
    assert_eq!(shell.json("resume run")["resumed_at"], 200);
    assert!(
        shell.results("run") == shell.results("alone")
            && shell.read("run/config.toml") == shell.read("alone/config.toml")
    );
}

/// `format1/` must never be written again: it stands for what users have stored.
#[test]
fn what_was_stored_in_format_1_opens_whole() {
    let shell = Shell::new();
    let runs = if cfg!(feature = "atari") { &["rainbow", "r2d1", "latents"][..] } else { &["r2d1"] };
    for run in runs {
        let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format1").join(run);
        fs::create_dir_all(shell.path(&format!("{run}/checkpoints"))).unwrap();
        for name in ["config.toml", "checkpoints/000000000048.ckpt"] {
            fs::copy(stored.join(name), shell.path(run).join(name)).unwrap();
        }
        assert_eq!(shell.json(&format!("resume {run}"))["resumed_at"], 48);
        assert!(shell.read(&format!("{run}/progress.csv")) == fs::read(stored.join("progress.csv")).unwrap());
        let tensors = |folder: &Path| rlburn_agents::Weights::read(&folder.join("model.safetensors")).unwrap().tensors;
        assert!(tensors(&shell.path(run)) == tensors(&stored));

        assert_eq!(shell.json(&format!("resume {run} --steps 96"))["steps"], 96);
        assert!(
            tensors(&shell.path(run)) != tensors(&stored)
                && !shell.text(&format!("{run}/debug.log")).contains("not exact")
        );
        fs::copy(stored.join("model.safetensors"), shell.path("stored.safetensors")).unwrap();
        assert_eq!(shell.json("eval stored.safetensors --episodes 1 --set eval.step_limit=5")["episodes"], 1);
    }
}

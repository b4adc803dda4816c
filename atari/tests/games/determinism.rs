//! A game depends on its seed and its saved state, and on nothing else.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use rlburn_atari::AtariConfig;
use rlburn_core::{Env, Seed};

use crate::player::Player;

/// Set for the second process, to the folder in which the first has left its results.
const FIRST_RESULTS: &str = "RLBURN_ATARI_FIRST_RESULTS";

fn sticky() -> AtariConfig {
    AtariConfig::default().sticky_probability(0.25)
}

/// Plays at random, and gives a line for each step with all that a caller sees.
fn transcript(player: &mut Player, steps: usize) -> String {
    let line = |_| {
        let lives = player.env.lives();
        let step = player.act_at_random();
        format!("{lives} {step:?} {:08x}\n", crc32c::crc32c(player.frames.values().as_bytes()))
    };
    (0..steps).map(line).collect()
}

fn opening(game: &str) -> (Player, String) {
    let mut player = Player::new(&sticky(), game, 0);
    let transcript = transcript(&mut player, 41);
    (player, transcript)
}

/// Plays on, and then starts another game.
fn continuation(player: &mut Player) -> String {
    player.rng = Seed::new(1).rng();
    let rest = transcript(player, 50);
    player.reset().unwrap();
    rest + &transcript(player, 10)
}

fn write_results(folder: &Path, game: &str) {
    let write = |name: &str, bytes: &[u8]| fs::write(folder.join(format!("{game}.{name}")), bytes).unwrap();
    let (mut player, transcript) = opening(game);
    write("opening", transcript.as_bytes());
    write("state", &player.saved());
    write("continuation", continuation(&mut player).as_bytes());
}

fn check_results(folder: &Path, game: &str) {
    let read = |name: &str| fs::read(folder.join(format!("{game}.{name}"))).unwrap();
    let (player, transcript) = opening(game);
    assert!(transcript.as_bytes() == read("opening"), "{game} opens differently");
    assert!(player.saved() == read("state"), "{game} reaches another state");
    let mut resumed = Player::before_reset(&sticky(), game, 2);
    resumed.restore(&read("state")).unwrap();
    assert!(continuation(&mut resumed).as_bytes() == read("continuation"), "{game} resumes differently");
}

#[test]
fn every_game_repeats_and_resumes_exactly_in_a_later_process() {
    if let Some(folder) = env::var_os(FIRST_RESULTS) {
        rlburn_atari::games().for_each(|game| check_results(Path::new(&folder), game));
        return;
    }
    assert_eq!(rlburn_atari::games().count(), 104);
    let folder = tempfile::tempdir().unwrap();
    rlburn_atari::games().for_each(|game| write_results(folder.path(), game));
    // ALE's clock counts whole seconds.
    thread::sleep(Duration::from_millis(1100));

    let mut second = Command::new(env::current_exe().unwrap());
    second.args(["--exact", "determinism::every_game_repeats_and_resumes_exactly_in_a_later_process"]);
    // glibc then fills new memory with another byte, which shows up a read of what was never set.
    second.env(FIRST_RESULTS, folder.path()).env("MALLOC_PERTURB_", "165");
    let report = String::from_utf8(second.output().unwrap().stdout).unwrap();
    assert!(report.contains(" 1 passed"), "{report}");
}

/// With the wrong count, the first step would seem to lose a life.
#[test]
fn atlantis2_has_the_lives_that_it_was_saved_with() {
    let mut original = Player::new(&AtariConfig::default(), "atlantis2", 0);
    let mut resumed = Player::new(&AtariConfig::default(), "atlantis2", 1);
    while original.env.lives() >= resumed.env.lives() {
        assert_eq!(original.act_at_random().end, None);
    }
    resumed.restore(&original.saved()).unwrap();
    assert_eq!(resumed.env.lives(), original.env.lives());
}

#[test]
fn a_rendered_frame_shows_nothing_from_before_a_restore() {
    let saved = Player::new(&AtariConfig::default(), "breakout", 0).saved();
    let [fresh, used] = [0, 50].map(|steps| {
        let mut player = Player::new(&AtariConfig::default(), "breakout", 1);
        (0..steps).for_each(|_| _ = player.act_at_random());
        player.restore(&saved).unwrap();
        player.env.picture().unwrap().pixels
    });
    assert!(fresh == used);
}

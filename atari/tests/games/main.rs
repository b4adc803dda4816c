//! The games, played through the public interface.

mod determinism;
mod player;
mod snapshots;

use player::Player;
use rlburn_atari::{AtariConfig, Preprocessing};
use rlburn_core::{End, Env};

#[test]
fn the_learner_sees_lives_and_signs_while_the_score_is_the_whole_games() {
    let raw = Player::new(&AtariConfig::default().clip_reward(false), "space_invaders", 0).play_to_the_end();
    let shaped = Player::new(&AtariConfig::default().episodic_lives(true), "SpaceInvaders", 0).play_to_the_end();
    assert_eq!(raw.iter().filter(|step| step.end.is_some()).count(), 1);
    assert_eq!(shaped.iter().filter(|step| step.end == Some(End::Terminated)).count(), 3);
    assert!(raw.len() == shaped.len() && raw.iter().any(|step| step.reward > 1.0));
    for (raw, shaped) in raw.iter().zip(&shaped) {
        assert_eq!((shaped.score, shaped.reward), (raw.reward, raw.reward.min(1.0)));
    }
}

#[test]
fn an_episode_starts_with_black_frames_and_then_the_stack_slides() {
    let mut player = Player::new(&AtariConfig::like(Preprocessing::Rlpyt), "breakout", 0);
    assert_eq!(player.frames.shape(), [4, 104, 80]);
    for _life in 0..2 {
        let black = |index: usize| player.frame(index).iter().all(|&pixel| pixel == 0);
        assert_eq!([0, 1, 2, 3].map(black), [true, true, true, false]);
        let mut newest = player.frame(3).to_vec();
        while player.act_at_random().end.is_none() {
            assert!(player.frame(2) == newest);
            newest = player.frame(3).to_vec();
        }
    }
}

/// Breakout serves no ball until FIRE is pressed.
#[test]
fn an_idle_game_is_truncated_unless_fire_is_pressed_for_it() {
    let ending = |config: AtariConfig| {
        let mut player = Player::new(&config.step_limit(400), "breakout", 0);
        let (index, step) = (1..).map(|index| (index, player.act(0))).find(|(_, step)| step.needs_reset()).unwrap();
        (index == 400, step.end, player.env.lives())
    };
    assert_eq!(ending(AtariConfig::default()), (true, Some(End::Truncated), 5));
    assert_eq!(ending(AtariConfig::default().fire_on_reset(true)), (false, Some(End::Terminated), 0));
    let once = AtariConfig::like(Preprocessing::RlpytUl).sticky_probability(0.0);
    assert_eq!(ending(once), (true, Some(End::Truncated), 4));
}

#[test]
fn only_noops_and_sticky_actions_make_seeds_differ() {
    let seeds_differ = |config: AtariConfig| {
        let [first, second] = [0, 1].map(|seed| {
            let mut player = Player::new(&config, "pong", seed);
            (0..60).for_each(|step| _ = player.act(2 + step / 2 % 2));
            player.frames
        });
        first != second
    };
    assert!(!seeds_differ(AtariConfig::default().max_noops(0)));
    assert!(seeds_differ(AtariConfig::default()));
    assert!(seeds_differ(AtariConfig::default().max_noops(0).sticky_probability(0.25)));
}

#[test]
fn the_full_action_set_is_whole_even_where_ale_forbids_fire() {
    for game in ["skiing", "lost_luggage"] {
        let frames_after = |name: &str| {
            let mut player = Player::new(&AtariConfig::default().full_action_set(true), game, 0);
            let names = player.env.spec().action_names;
            assert_eq!(names.len(), 18);
            let action = names.iter().position(|offered| offered == name).unwrap();
            (0..60).for_each(|_| _ = player.act(action as i64));
            player.frames
        };
        assert!(frames_after("LEFTFIRE") == frames_after("NOOP"), "{game}");
        assert!(frames_after("LEFT") != frames_after("NOOP"), "{game}");
    }
}

#[test]
fn a_counter_that_falls_to_zero_while_play_goes_on_ends_no_episode() {
    let mut player = Player::new(&AtariConfig::default().episodic_lives(true), "donkey_kong", 0);
    assert_eq!(player.env.lives(), 2);
    let steps = player.play_to_the_end();
    // Of three lives, the first and the last end an episode.
    assert_eq!(steps.iter().filter(|step| step.end.is_some()).count(), 2);
    assert_eq!(player.env.lives(), 0);
}

#[test]
fn an_unknown_game_is_refused_with_the_nearest() {
    let error = AtariConfig::default().init("brakeout").err().unwrap();
    assert_eq!(error.to_string(), "unknown game `brakeout`; the nearest is `breakout`");
}

#[test]
#[ignore = "reads the reference data"]
fn frames_rewards_and_lives_are_gymnasiums() {
    let folder = std::path::PathBuf::from(std::env::var_os("RLBURN_FIXTURES").expect("RLBURN_FIXTURES")).join("atari");
    for game in ["pong", "breakout"] {
        let read = |suffix: &str| std::fs::read(folder.join(format!("{game}.{suffix}"))).unwrap();
        let recorded: serde_json::Value = serde_json::from_slice(&read("json")).unwrap();
        let list = |name: &str| recorded[name].as_array().unwrap().iter().map(|x| x.as_f64().unwrap() as i64).collect();
        let [actions, rewards, lives, frame_steps]: [Vec<i64>; 4] =
            ["actions", "rewards", "lives", "frame_steps"].map(list);
        let file = read("frames.npy");
        let mut frames = file[file.len() - frame_steps.len() * 84 * 84..].chunks(84 * 84);

        let mut player = Player::new(&AtariConfig::default().max_noops(0).clip_reward(false), game, 0);
        assert_eq!(player.env.spec().action_names.len(), list("action_set").len());
        for (index, &action) in actions.iter().enumerate() {
            let step = player.act(action);
            assert_eq!((step.reward as i64, i64::from(player.env.lives())), (rewards[index], lives[index]), "{game}");
            if frame_steps.contains(&(index as i64 + 1)) {
                assert!(Some(player.frame(3)) == frames.next(), "{game}, step {}", index + 1);
            }
        }
        assert_eq!(frames.next(), None);
    }
}

/// The colours are those of Gymnasium's `render`.
#[test]
fn the_rendered_frame_is_the_whole_screen_in_colour() {
    let mut player = Player::new(&AtariConfig::default(), "pong", 0);
    (0..30).for_each(|_| _ = player.act(0));
    let picture = player.env.picture().unwrap();
    assert_eq!((picture.width, picture.height, picture.seconds), (160, 210, 4.0 / 60.0));
    let (table, wall, paddle) = ([144, 72, 17], [236, 236, 236], [92, 186, 92]);
    assert_eq!((picture.pixels[100 * 160], picture.pixels[200 * 160]), (table, wall));
    assert!(picture.pixels[40 * 160..].contains(&paddle));
}

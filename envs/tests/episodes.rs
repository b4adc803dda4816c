//! What every environment of the crate must do.

use rlburn_core::{Array, End, Env, Rng, Seed, StateReader, StateWriter, Stateful, Step, Values};

fn play(env: &mut impl Env, mut rng: Rng, steps: usize) -> Vec<(Step, Array)> {
    let spec = env.spec();
    let (mut action, mut observation) = (spec.action.zeros(1), spec.observation.zeros(1));
    let step = |_| {
        spec.action.sample(&mut rng, action.item_mut(0)).unwrap();
        let step = env.step(action.item(0), &mut rng, observation.item_mut(0)).unwrap();
        if step.needs_reset() {
            env.reset(&mut rng, observation.item_mut(0)).unwrap();
        }
        (step, observation.clone())
    };
    (0..steps).map(step).collect()
}

#[test]
fn a_restored_environment_goes_on_as_the_saved_one_does() {
    for id in rlburn_envs::ids() {
        let (mut saved, mut restored) = (rlburn_envs::make(id).unwrap(), rlburn_envs::make(id).unwrap());
        play(&mut saved, Seed::new(0).rng(), 150);
        let mut bytes = Vec::new();
        saved.save(&mut StateWriter::new(&mut bytes)).unwrap();
        restored.restore(&mut StateReader::new(&mut &bytes[..])).unwrap();
        assert_eq!(play(&mut saved, Seed::new(1).rng(), 600), play(&mut restored, Seed::new(1).rng(), 600), "{id}");
    }
}

#[test]
fn the_time_limit_truncates_every_episode_at_its_last_step() {
    let steps = play(&mut rlburn_envs::make("Pendulum-v1").unwrap(), Seed::new(0).rng(), 450);
    let ends: Vec<_> = steps.iter().enumerate().filter_map(|(index, (step, _))| Some((index + 1, step.end?))).collect();
    assert_eq!(ends, [(200, End::Truncated), (400, End::Truncated)]);
}

#[test]
fn an_action_outside_the_space_is_an_error() {
    for id in rlburn_envs::ids() {
        let mut env = rlburn_envs::make(id).unwrap();
        let (mut rng, mut observation) = (Seed::new(0).rng(), env.spec().observation.zeros(1));
        for action in [Values::new(&[7i64]), Values::new(&[f32::NAN])] {
            assert!(env.step(action, &mut rng, observation.item_mut(0)).is_err(), "{id}");
        }
    }
}

#[test]
fn every_rendered_frame_follows_the_episode_and_keeps_its_size() {
    for id in rlburn_envs::ids() {
        let mut env = rlburn_envs::make(id).unwrap();
        env.reset(&mut Seed::new(0).rng(), env.spec().observation.zeros(1).item_mut(0)).unwrap();
        let first = env.picture().unwrap();
        play(&mut env, Seed::new(1).rng(), 41);
        let later = env.picture().unwrap();
        assert_eq!((first.width, first.height), (later.width, later.height), "{id}");
        assert!(first.pixels != later.pixels, "{id}");
    }
}

//! Files that RLlib itself wrote.

use std::path::PathBuf;

use rlburn_core::{EnvSpec, Space};
use rlburn_replay::DatasetConfig;

#[test]
#[ignore = "reads the reference data"]
fn rllibs_compressed_pendulum_steps_are_decoded() {
    let folder = PathBuf::from(std::env::var_os("RLBURN_FIXTURES").expect("RLBURN_FIXTURES is not set"));
    let spec = EnvSpec::new("pendulum", Space::symmetric(&[1.0, 1.0, 8.0]), Space::symmetric(&[2.0]));
    let data = DatasetConfig::default().read(folder.join("ope/pendulum/small.json"), &spec).unwrap();
    assert_eq!((data.steps().len(), data.episodes().len(), data.unfinished_episodes()), (40, 0, 1));

    // As Python's own pickle gives them.
    let seen = data.observations(data.steps().iter().map(|step| step.observation));
    let seen = seen.values().as_slice::<f32>().unwrap();
    assert!(seen.iter().zip([-0.720_348_4, 0.693_612_4, -0.217_912_3]).all(|(one, other)| (one - other).abs() < 1e-7));
    assert!((seen.iter().sum::<f32>() + 21.966_43).abs() < 1e-4);
}

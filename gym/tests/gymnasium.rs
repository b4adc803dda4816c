//! Tests that need a Python with the package `rlburn`, in `RLBURN_PYTHON`. The package's own tests have the rest.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use rlburn_core::{End, Policy, PolicyInput, PolicyOutput, Result, Seed};
use rlburn_gym::GymConfig;
use rlburn_gym::internal::{Interpreter, Link, Maker, Source};
use rlburn_samplers::{Sampler, SamplerConfig};

const ENVS: usize = 3;

/// Serves a vector of CartPoles, in the autoreset mode that its argument names.
const SERVER: &str = r#"
import sys, functools, gymnasium
from rlburn._vector import Vector
from rlburn._worker.server import Server
envs = gymnasium.make_vec("CartPole-v1", 3, "sync", {"autoreset_mode": sys.argv[1]}, max_episode_steps=24)
server = Server(functools.partial(Vector, envs))
while length := sys.stdin.buffer.read(8):
    reply = server.answer(sys.stdin.buffer.read(int.from_bytes(length, "little")))
    sys.stdout.buffer.write(len(reply).to_bytes(8, "little") + reply)
    sys.stdout.flush()
"#;

struct Pipes(Child);

impl Pipes {
    fn to_vector(mode: &str) -> Self {
        let mut python = Command::new(std::env::var("RLBURN_PYTHON").unwrap());
        Self(python.args(["-c", SERVER, mode]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }
}

impl Link for Pipes {
    fn send(&mut self, message: &[u8]) -> Result<()> {
        let framed = [&(message.len() as u64).to_le_bytes(), message].concat();
        self.0.stdin.as_mut().unwrap().write_all(&framed).unwrap();
        Ok(())
    }

    fn receive(&mut self) -> Result<Vec<u8>> {
        let output = self.0.stdout.as_mut().unwrap();
        let mut length = [0; 8];
        output.read_exact(&mut length).unwrap();
        let mut reply = vec![0; u64::from_le_bytes(length) as usize];
        output.read_exact(&mut reply).unwrap();
        Ok(reply)
    }
}

/// Acts by one bit of the newest frame, so that equal observations get equal actions.
struct ByOneBit;

impl Policy for ByOneBit {
    fn step(&mut self, input: PolicyInput<'_>, output: PolicyOutput<'_>) -> Result<()> {
        let stacks = input.observation.as_slice::<f32>()?.chunks(8);
        output.action.write(&Vec::from_iter(stacks.map(|stack| i64::from(stack[7].to_bits() >> 3 & 1))))
    }
}

/// An observation, an action, a reward, an end and, unless that is a termination, the next observation.
type Transition = (Vec<u8>, Vec<u8>, f32, Option<End>, Option<Vec<u8>>);

/// The first 300 transitions of each environment.
fn transitions(mut sampler: impl Sampler) -> Vec<Vec<Transition>> {
    let mut samples = sampler.samples(&ByOneBit);
    sampler.collect(&mut ByOneBit, 0, &mut samples).unwrap();
    let transition = |item| {
        let step = samples.transition(item);
        let next = (step.end != Some(End::Terminated)).then(|| step.next_observation.as_bytes().into());
        (step.observation.as_bytes().into(), step.action.as_bytes().into(), step.reward, step.end, next)
    };
    let of_env = |env| (env..samples.steps()).step_by(ENVS).filter(|&item| !samples.idle[item]).map(transition);
    (0..ENVS).map(|env| of_env(env).take(300).collect()).collect()
}

mod gymnasium {
    use super::*;

    #[test]
    #[ignore = "needs Python"]
    fn a_vector_in_each_autoreset_mode_gives_the_transitions_of_single_environments() {
        let sampler = SamplerConfig::default().envs(ENVS).horizon(400).decorrelation_steps(0);
        let config = GymConfig::default().frame_stack(2);
        let mut limited = config.clone();
        limited.kwargs.insert("max_episode_steps".into(), 24.into());
        let workers = limited.init("CartPole-v1").unwrap().workers(2);
        let single = transitions(sampler.init(|index| Ok(workers.env(index)), Seed::new(5)).unwrap());
        for end in [End::Terminated, End::Truncated] {
            assert!(single.iter().all(|steps| steps.len() == 300 && steps.iter().any(|step| step.3 == Some(end))));
        }

        for mode in ["NextStep", "SameStep", "Disabled"] {
            let maker = Maker::Vector(Arc::new(|| Box::new(Pipes::to_vector(mode))));
            let vector = config.init_from(&Source { maker, python: Interpreter::default() }).unwrap().vector().unwrap();
            assert!(transitions(sampler.init_vector(vector, Seed::new(5)).unwrap()) == single, "{mode}");
        }
    }
}

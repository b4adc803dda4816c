//! Recording environments that have columns, and judging a policy by those logs.

use rlburn::algos::Estimates;
use rlburn::internal::{JudgementPlan, Machine, Settings, read_weights};
use rlburn::prelude::*;
use rlburn::replay::DatasetWriter;

use crate::tasks;
use crate::trials::{Runs, experiment};

/// What logs of random, legal actions in `env` say of DQN's greedy policy there, with γ = 0.5.
fn estimates(env: &str, further: &str) -> Estimates {
    let runs = Runs::new();
    let trained = experiment(env, "dqn", further).set("algo.discount", 0.5).unwrap();
    trained.train(runs.path("run")).unwrap();

    let careless = trained.set("agent.eval_epsilon", 1).unwrap().set("eval.episodes", 2000).unwrap();
    let mut plan = careless.plan_evaluation(&runs.path("run")).unwrap();
    let mut writer = DatasetWriter::new(Vec::new(), plan.spec(), plan.seed);
    let mut evaluator = plan.evaluator(&|_, env| env).unwrap();
    evaluator.watch(&mut plan.agent, 0, |step| writer.push(step.game, step.transition, step.probability)).unwrap();
    std::fs::write(runs.path("logs.json"), writer.finish().unwrap()).unwrap();

    let (weights, _) = read_weights(&runs.path("run")).unwrap();
    let settings = Settings::parse("fqe = { discount = 0.5, passes = 40, learning_rate = 3e-3 }", "the test").unwrap();
    let cpu = Machine::new("cpu", Default::default()).unwrap();
    let plan = JudgementPlan::new(&tasks::registry(), weights, settings, &runs.path("logs.json"), Seed::new(0), &cpu);
    plan.unwrap().judge(|_, _| {}).unwrap().estimates
}

/// Where episodes are cut off, importance sampling counts only their one step.
#[test]
fn the_estimates_are_the_known_values_with_parts_and_masks() {
    for (env, further, value, logged_value) in [
        ("fork", "", 0.5, 0.5),
        ("parts", "", 2.0, 1.0),
        ("lamp", "", 2.0, 1.0),
        ("far", "agent.normalize_observations = true", 1.0, 1.0),
    ] {
        let found = estimates(env, further);
        for (estimate, known) in
            [(found.direct, value), (found.doubly_robust, value), (found.weighted_importance, logged_value)]
        {
            assert!((estimate.unwrap().value / known - 1.0).abs() < 0.03, "{env}: {estimate:?}");
        }
        assert!(found.warnings.iter().all(|warning| !warning.contains("barely cover")), "{env}: {:?}", found.warnings);
    }
}

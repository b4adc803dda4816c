//! Trains DQN on CartPole, loads what it saved, and has that act.

fn main() -> rlburn::Result<()> {
    rlburn::Experiment::preset("cartpole-dqn")?.set("run.seed", 3)?.train("runs/pole")?;
    let mut agent = rlburn::load("runs/pole")?;
    println!("{:?}", agent.act(&[0.0f32, 0.1, 0.0, -0.1])?);
    Ok(())
}

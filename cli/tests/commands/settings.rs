//! Settings as people give them: none is dropped, or read as something else.

use toml::Table;

use crate::shell::{SHORT, Shell};

const BASE: &str = "run.steps = 10\neval.episodes = 0\nreplay.size = 100\n\
    env = { id = 'minatar:breakout', sticky_probability = 0.0, step_limit = 500 }\n\
    model = { channels = 2, kernel_sizes = 3, strides = 1, paddings = 0, hidden_sizes = 4 }";

fn table_of(shell: &Shell, run: &str, table: &str) -> String {
    shell.text(&format!("{run}/config.toml")).parse::<Table>().unwrap()[table].to_string()
}

#[test]
fn another_environment_keeps_the_settings_that_it_has_too_and_names_the_rest() {
    let shell = Shell::new();
    shell.write("base.toml", BASE);
    shell.write("grid.toml", "base = 'base.toml'\nenvs = ['minatar:asterix', 'acrobot']");
    shell.said("train base.toml --env minatar:asterix --out asterix");
    let said = [shell.said("train base.toml --env acrobot --out acrobot"), shell.said("sweep grid.toml --out all")];
    for said in said {
        assert!(said.contains("acrobot does not take the other environment's `env.sticky_probability`"), "{said}");
    }
    for run in ["asterix", "all/minatar_asterix/seed-0"] {
        assert!(table_of(&shell, run, "env").contains("step_limit = 500, sticky_probability = 0.0"));
    }
    shell.write("base.toml", &BASE.replace("500", "77"));
    shell.said("train base.toml --env cartpole --out cartpole");
    assert!(table_of(&shell, "cartpole", "env").contains("step_limit = 77"));
}

#[test]
fn values_in_pythons_spelling_are_those_values() {
    let shell = Shell::new();
    let train = |run: &str, values: &str| {
        let flags: String = values.split(' ').map(|value| format!(" --set {value}")).collect();
        shell.json(&format!("train cartpole-dqn {SHORT} --out {run}{flags}"));
        shell.text(&format!("{run}/config.toml"))
    };
    assert_eq!(
        train("typed", "algo.double=False algo.discount=.9 optimizer.learning_rate=3.e-4 model.hidden_sizes=(8,8)"),
        train("clean", "algo.double=false algo.discount=0.9 optimizer.learning_rate=0.0003 model.hidden_sizes=[8,8]"),
    );
    shell.assert_refused("train cartpole-dqn --set model.hidden_sizes=1,024", "`model.hidden_sizes` cannot be");
}

#[test]
fn two_numbers_are_no_schedule_and_the_refusal_shows_one() {
    let shell = Shell::new();
    shell.write("pair.toml", "env.id = 'cartpole'\nagent.epsilon = [1.0, 0.05]");
    for arguments in
        ["pair.toml", "cartpole-ppo --set algo.ratio_clip=1,0.1", "cartpole-dqn --set agent.epsilon=0.9,0.1"]
    {
        shell.assert_refused(&format!("train {arguments}"), "such as [[0, 1.0], [50000, 0.05]]");
    }
    shell.assert_refused("train cartpole-sql --set agent.temperature=2,0.1", "a list of [step, value] points");
}

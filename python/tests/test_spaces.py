"""Each space is learned from, and `predict` converts as training did."""

import gymnasium as gym
import numpy as np
import pytest
from problems import ACTIONS, OBSERVATIONS, Cue, Doors

import rlburn

LEARNS = {
    "sampler.envs": 4,
    "sampler.horizon": 64,
    "optimizer.learning_rate": 1e-3,
    "algo.entropy_coefficient": 0.05,
    "algo.epochs": 5,
    "algo.discount": 0.9,
    "eval.episodes": 0,
}


def train(env, steps=4000, **settings):
    return rlburn.train("ppo", env, steps=steps, settings=LEARNS | settings, verbose=False)


def play(agent, make_env):
    """The rewards of some steps in one environment, and in a vector of them, where episodes ended."""
    rewards = []
    env = make_env()
    for seed in range(8):
        observation, state, is_over = env.reset(seed=seed)[0], None, False
        while not is_over:
            action, state = agent.predict(observation, state, deterministic=True)
            observation, reward, is_over, *_ = env.step(action)
        rewards.append(reward)
    envs = gym.vector.SyncVectorEnv([make_env] * 3, autoreset_mode="SameStep")
    observations, state, are_over = envs.reset(seed=0)[0], None, None
    for _ in range(12):
        actions, state = agent.predict(observations, state, are_over, deterministic=True)
        observations, reward, are_over, *_ = envs.step(actions)
        rewards += reward[are_over].tolist()
    return set(rewards)


@pytest.mark.parametrize("name", OBSERVATIONS)
def test_observations(name):
    assert play(train(lambda: Cue(observations=name)), lambda: Cue(observations=name)) == {1}


@pytest.mark.parametrize("name", ACTIONS)
def test_actions(name):
    assert play(train(lambda: Cue(actions=name)), lambda: Cue(actions=name)) == {1}


@pytest.mark.parametrize("name", ["float64", "channels_last", "dict"])
def test_a_stack_of_frames_remembers_a_cue(name):
    def make_env():
        return Cue(observations=name, delay=2)

    assert play(train(make_env, 8000, **{"env.frame_stack": 3}), make_env) == {1}


def test_a_recurrent_agent_remembers_a_cue_in_its_state():
    def make_env():
        return Cue(delay=2)

    agent = rlburn.train("cartpole-r2d1", make_env, steps=12_000, settings={"eval.episodes": 0}, verbose=False)
    assert play(agent, make_env) == {1}


@pytest.mark.parametrize("source", ["info", "method", "observation"])
@pytest.mark.parametrize("as_vector", [False, True])
def test_masks_are_obeyed_and_metrics_logged(source, as_vector):
    def make_env():
        return Doors(source)

    env = gym.vector.SyncVectorEnv([make_env] * 4) if as_vector else make_env
    rows = []
    settings = LEARNS | {"env.metrics": ["is_best"], "run.log_every": 1000}
    agent = rlburn.train("ppo", env, steps=8000, settings=settings, callback=rows.append, verbose=False)
    assert rows[0]["Env/is_bestAverage"] < rows[-1]["Env/is_bestAverage"]
    assert rlburn.evaluate(agent, env, episodes=40).metrics == {"is_best": 1}

    masks = np.int8([[1, 1, 0, 0], [1, 0, 1, 0]])
    if source == "observation":
        actions, _ = agent.predict({"observation": [0, 0], "action_mask": masks}, deterministic=True)
    else:
        actions, _ = agent.predict([0, 0], deterministic=True, action_masks=masks)
    assert actions.tolist() == [1, 2]


def test_a_mask_may_have_the_form_of_the_actions():
    class Pair(Cue):
        def action_masks(self):
            return np.array([0, 1]), np.array([1, 0])

    agent = train(lambda: Pair(actions="multi_discrete"), 256)
    assert agent.predict(-5, action_masks=Pair().action_masks())[0].tolist() == [6, -1]
    for masks in [([[0, 1], [1, 0]], [[1, 0], [0, 1]]), ([0, 1, 1, 0], [1, 0, 0, 1])]:
        assert agent.predict([-5, -4], action_masks=masks)[0].tolist() == [[6, -1], [5, 0]]


@pytest.mark.parametrize("as_vector", [False, True])
def test_the_masks_of_a_dict_are_found_by_their_keys(as_vector):
    masks = {"turn": np.int8([0, 0, 1]), "push": np.int8([1, 0])}

    class Levers(gym.Env):
        observation_space = gym.spaces.Discrete(1)
        action_space = gym.spaces.Dict(push=gym.spaces.Discrete(2), turn=gym.spaces.Discrete(3))

        def reset(self, seed=None, options=None):
            return 0, {"action_mask": masks}

        def step(self, action):
            assert action == {"push": 0, "turn": 2}
            return 0, 0.0, True, False, {}

    agent = train(gym.vector.SyncVectorEnv([Levers] * 4) if as_vector else Levers, 512)
    assert agent.predict(0, action_masks=masks)[0] == {"push": 0, "turn": 2}


@pytest.mark.parametrize(
    ("name", "words"), [("Wordy", r"observation_space\['mission'\] is a Text"), ("Mixed", "mixes Box with choices")]
)
def test_other_spaces_are_refused_by_name(name, words):
    with pytest.raises(ValueError, match=words):
        train(f"{name}-v0")

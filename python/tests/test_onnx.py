"""An exported agent takes the actions of `predict`, under onnxruntime."""

import gymnasium as gym
import numpy as np
import onnx
import onnxruntime
import pytest
from problems import ACTIONS, OBSERVATIONS, Doors, Spaces

import rlburn

pytestmark = pytest.mark.filterwarnings("ignore:no update was made")

ROWS = 24
UNTRAINED = {
    "run.steps": 1,
    "sampler.envs": 2,
    "sampler.workers": 1,
    "sampler.horizon": 16,
    "eval.episodes": 0,
    "model.hidden_sizes": [16, 8],
}
LSTM = {"model.recurrent": True, "model.fc_size": 8, "model.lstm_size": 6}
CONVOLUTIONS = {
    "model.channels": [4, 3],
    "model.kernel_sizes": [3, 2],
    "model.strides": [2, 1],
    "model.paddings": [1, 0],
}
IMPLICIT = {"model.quantiles": 5, "model.implicit_quantiles": True, "model.cosines": 7}
IMPALA = {"model.torso": "impala", "torso.channels": [4, 3]}
NORMALIZED = {"agent.normalize_observations": True, "agent.observation_clip": 0.8}


@pytest.fixture
def export(shell):
    def export(algorithm, env, settings):
        """A barely trained agent, whose large first weights make its actions vary, and its exported model."""
        with open("recipe.toml", "w") as recipe:
            recipe.write(f"algo.name = '{algorithm}'\nmodel.init = 'kaiming'")
        agent = rlburn.train("recipe.toml", env, settings=UNTRAINED | settings, out="run", verbose=False)
        assert shell.json("export run --out model.onnx")["out"] == "model.onnx"
        onnx.checker.check_model("model.onnx", full_check=True)
        return agent, onnxruntime.InferenceSession("model.onnx")

    return export


def leaves(name, value):
    """Each array within dicts and tuples, under the name of its input or output."""
    if not isinstance(value, dict | tuple):
        return {name: np.asarray(value)}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {inner: leaf for key, member in members for inner, leaf in leaves(f"{name}.{key}", member).items()}


def assert_acts_alike(agent, model, space, steps=4, masks=None):
    """Shows both some random observations. Half of the episodes start anew at the third step."""
    batches = gym.vector.utils.batch_space(space, ROWS)
    batches.seed(0)
    memory = {own.name: np.zeros((ROWS, *own.shape[1:]), np.float32) for own in model.get_inputs()}
    memory = {name: zeros for name, zeros in memory.items() if name in ("state", "previous_reward")}
    state, taken = None, []
    for step in range(steps):
        observations = batches.sample()
        starts = (np.arange(ROWS) % 2 == 0) & (step == 2)
        if "state" in memory:
            memory["state"][starts] = 0
        actions, state = agent.predict(observations, state, starts, deterministic=True, action_masks=masks)
        inputs = leaves("observation", observations) | memory | ({} if masks is None else {"action_mask": masks})
        outputs = dict(zip([own.name for own in model.get_outputs()], model.run(None, inputs), strict=True))
        if "state" in memory:
            memory["state"] = outputs.pop("next_state")
        expected = leaves("action", actions)
        assert outputs.keys() == expected.keys()
        for name, action in expected.items():
            assert (outputs[name].dtype, outputs[name].shape) == (action.dtype, action.shape)
            np.testing.assert_allclose(outputs[name], action, atol=1e-5)
        taken += list(np.concatenate([action.reshape(ROWS, -1) for action in outputs.values()], axis=1))
    assert len(np.unique(taken, axis=0)) > 1
    return outputs


VECTOR = gym.spaces.Box(-5, 5, (6,), np.float64)
IMAGE = gym.spaces.Box(0, 255, (7, 8, 3), np.uint8)
IMAGES = gym.spaces.Dict(a=VECTOR, b=IMAGE, c=IMAGE)
CHOICE = gym.spaces.Discrete(9)
TORQUES = gym.spaces.Box(np.float32([-2, 10]), np.float32([2, 11]))

AGENTS = {
    "dqn": ("dqn", VECTOR, CHOICE, NORMALIZED | {"model.noisy": True, "model.activation": "elu"}),
    "dueling": ("dqn", IMAGE, CHOICE, CONVOLUTIONS | {"model.dueling": True, "model.layer_norm": True}),
    "c51": ("dqn", VECTOR, CHOICE, {"model.categorical": True, "model.activation": "gelu"}),
    "rainbow": ("dqn", VECTOR, CHOICE, {"model.categorical": True, "model.dueling": True}),
    "c51-images": ("dqn", IMAGES, CHOICE, CONVOLUTIONS | {"model.categorical": True, "model.pixel_divisor": 99}),
    "scaled-latents": ("dqn", IMAGE, CHOICE, CONVOLUTIONS | {"model.normalize_conv_out": True}),
    "qr-dqn": ("dqn", VECTOR, CHOICE, {"model.quantiles": 5}),
    "iqn": ("dqn", IMAGE, CHOICE, CONVOLUTIONS | IMPLICIT),
    "dueling-iqn": ("dqn", VECTOR, CHOICE, IMPLICIT | {"model.dueling": True}),
    "ppo-impala": ("ppo", IMAGE, TORQUES, IMPALA | {"torso.final_pool": True, "model.activation": "tanh"}),
    "sac-impala": ("sac", IMAGES, TORQUES, IMPALA | {"torso.spectral_norm": True, "model.output_scale": 0.1}),
    "r2d1": ("r2d1", VECTOR, CHOICE, LSTM | {"model.dueling": True}),
    "r2d1-images": ("r2d1", IMAGES, CHOICE, LSTM | CONVOLUTIONS),
    "averaged-dqn": ("averaged-dqn", VECTOR, CHOICE, {"model.dueling": True}),
    "maxsqn": ("maxsqn", VECTOR, CHOICE, {}),
    "sac-v": ("sac-v", VECTOR, TORQUES, {}),
    "discrete-sac-v": ("sac-v", VECTOR, CHOICE, {}),
    "sac": ("sac", IMAGES, TORQUES, CONVOLUTIONS | NORMALIZED | {"model.conv_features": 5, "model.activation": "tanh"}),
    "tqc": ("tqc", VECTOR, TORQUES, {}),
    "td3": ("td3", VECTOR, TORQUES, NORMALIZED),
    "ppo": (
        "ppo",
        IMAGE,
        TORQUES,
        CONVOLUTIONS | {"agent.shared_network": True, "model.centre": True, "model.paddings": [0, 0]},
    ),
    "ppo-lstm": ("ppo", VECTOR, TORQUES, LSTM | NORMALIZED | {"env.frame_stack": 2, "model.layer_norm": True}),
    "a2c-lstm": ("a2c", IMAGE, TORQUES, LSTM | CONVOLUTIONS | {"agent.shared_network": True}),
}


@pytest.mark.parametrize("name", AGENTS)
def test_agents(export, name):
    algorithm, observations, actions, settings = AGENTS[name]
    assert_acts_alike(*export(algorithm, lambda: Spaces(observations, actions), settings), observations)


@pytest.mark.parametrize("algorithm, actions", [("oc", CHOICE), ("ioc", TORQUES)])
def test_an_option_is_followed_until_it_terminates(export, shell, algorithm, actions):
    agent, model = export(algorithm, lambda: Spaces(VECTOR, actions), {})
    # Later steps depend on whether an option terminates, which each side samples by itself.
    assert_acts_alike(agent, model, VECTOR, steps=1)
    observation = np.tile(np.linspace(-1, 1, 6), (20_000, 1))

    def next_state(state):
        return model.run(["next_state"], {"observation": observation, "state": np.float32(state)})[0]

    best = next_state(np.zeros((20_000, 4)))
    other = np.roll(best, 1, axis=1)
    kept = (next_state(other) == other).all(axis=1).mean()
    np.save("observation.npy", observation[:1])
    termination = shell.json("predict run --obs observation.npy")["termination"][0][other[0].argmax()]
    assert kept == pytest.approx(1 - termination, abs=0.02)


@pytest.mark.parametrize("name, frames", [*((name, 1) for name in OBSERVATIONS), ("multi_discrete", 3), ("dict", 3)])
def test_observations(export, name, frames):
    space = OBSERVATIONS[name][0]
    settings = CONVOLUTIONS | {"env.frame_stack": frames, "model.output_scale": 0.1}
    assert_acts_alike(*export("ppo", lambda: Spaces(space, TORQUES), settings), space)


@pytest.mark.parametrize("name", ACTIONS)
def test_actions(export, name):
    space = ACTIONS[name][0]
    outputs = assert_acts_alike(*export("ppo", lambda: Spaces(VECTOR, space), {}), VECTOR)
    assert "action" not in outputs or all(space.contains(action) for action in outputs["action"])


@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_masks(export, algorithm):
    masks = np.random.default_rng(0).permuted(np.tile([True, True, False, False], (ROWS, 1)), axis=1)
    outputs = assert_acts_alike(*export(algorithm, lambda: Doors("info"), {}), gym.spaces.Discrete(1), masks=masks)
    assert masks[np.arange(ROWS), outputs["action"]].all()


def test_an_agent_of_a_built_in_environment_keeps_its_score_in_gymnasium(shell):
    shell.json("train cartpole-ppo --out run")
    assert shell.json("export run --out model.onnx")["inputs"] == ["observation: float32 [batch, 4]"]
    model = onnxruntime.InferenceSession("model.onnx")
    env = gym.make("CartPole-v1")
    observation, score, is_over = env.reset(seed=0)[0], 0, False
    while not is_over:
        observation, reward, *ends, _ = env.step(model.run(None, {"observation": observation[None]})[0][0])
        score, is_over = score + reward, any(ends)
    assert score == 500
    assert "only a .onnx file is replaced" in shell.run("export run --out run/model.safetensors", status=2)

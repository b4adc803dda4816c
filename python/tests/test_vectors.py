"""Vector environments. `gym/tests/gymnasium.rs` compares their transitions one by one."""

import gymnasium as gym
import numpy as np
import pytest
from conftest import QUICK, tensors
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from problems import LockedWalk, Loop, SaltedWalk, Walk

import rlburn


def train(env, out, steps=512, **settings):
    return rlburn.train("ppo", env, steps=steps, out=out, settings=QUICK | settings, verbose=False)


@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, AutoresetMode.DISABLED])
@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
def test_it_trains_the_same_weights_as_single_environments(kind, mode):
    envs = kind([Walk] * 4, autoreset_mode=mode)
    # This changes the metadata of the first, with which it shares that.
    SyncVectorEnv([Walk])
    train(envs, "vector", **{"env.frame_stack": 2})
    train(Walk, "single", **{"env.frame_stack": 2})
    envs.close()
    assert tensors("vector") == tensors("single")


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_dqn_finds_the_values_that_a_truncation_and_a_reset_decide(shell, mode):
    settings = {
        "agent.epsilon": 1,
        "algo.discount": 0.5,
        "algo.target_period_updates": 20,
        "optimizer.learning_rate": [[0, 3e-3], ["100%", 0]],
        "eval.episodes": 0,
    }
    env = SyncVectorEnv([Loop] * 2, autoreset_mode=mode) if mode else Loop
    rlburn.train("dqn", env, steps=4000, out="run", settings=settings, verbose=False)
    np.save("states.npy", np.arange(2))
    assert np.allclose(shell.json("predict run --obs states.npy")["q"], [[2, 0], [2, 2]], atol=0.02)


@pytest.mark.filterwarnings("error:this is not exact")
@pytest.mark.parametrize("make_env", [Walk, "async"])
def test_it_resumes_exactly_from_a_pickle_or_a_replay(make_env):
    def vector():
        return AsyncVectorEnv([Walk] * 4) if make_env == "async" else SyncVectorEnv([make_env] * 4)

    train(vector(), "whole")
    train(vector(), "halves", steps=256)
    with pytest.raises(ValueError, match="give it again"):
        rlburn.resume("halves", steps=512)
    rlburn.resume("halves", vector(), steps=512, verbose=False)
    assert tensors("halves") == tensors("whole")


@pytest.mark.filterwarnings("error:this is not exact")
def test_resuming_restores_the_object_that_is_given_and_trains_in_it():
    def vector():
        return gym.wrappers.vector.NormalizeObservation(SyncVectorEnv([SaltedWalk] * 4))

    first, second = vector(), vector()
    train(first, "run", **{"eval.episodes": 0})
    rlburn.resume("run", second, steps=1024, verbose=False)
    assert second.unwrapped.get_attr("salt") == first.unwrapped.get_attr("salt")
    assert second.obs_rms.count == pytest.approx(first.obs_rms.count + 512)


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_metrics_of_its_environments_and_of_its_wrappers_are_logged(mode, as_list):
    envs = gym.wrappers.vector.RecordEpisodeStatistics(SyncVectorEnv([Walk] * 4, autoreset_mode=mode))
    rows = []
    settings = QUICK | {"env.metrics": ["episode.l", "clock.time"]}
    envs = gym.wrappers.vector.DictInfoToList(envs) if as_list else envs
    rlburn.train("ppo", envs, steps=128, settings=settings, callback=rows.append, verbose=False)
    assert rows[0]["Env/clock.timeMax"] == 7
    assert 1 < rows[0]["Env/episode.lAverage"] < 7


def test_one_that_can_be_neither_pickled_nor_replayed_warns():
    train(SyncVectorEnv([LockedWalk] * 4), "run")
    with pytest.warns(UserWarning, match="this is not exact"):
        rlburn.resume("run", SyncVectorEnv([LockedWalk] * 4), steps=1024, verbose=False)


def test_an_environment_itself_is_a_vector_of_one():
    env = Walk()
    train(env, "run", **{"sampler.envs": 1})
    assert env.np_random_seed >= 0 and env.time >= 0


@pytest.mark.parametrize("setting", [{"sampler.envs": 3}, {"run.evaluate_at_logs": True}, {"env.kwargs.gravity": 1}])
def test_what_it_cannot_do_is_refused(setting):
    with pytest.raises(ValueError, match=".".join(next(iter(setting)).split(".")[:2])):
        train(SyncVectorEnv([Walk] * 4), "run", **setting)


def learns_cartpole(envs):
    agent = rlburn.train("cartpole-ppo", envs, steps=60_000, settings={"eval.episodes": 0}, verbose=False)
    return rlburn.evaluate(agent, "gym:CartPole-v1", episodes=10).score_mean > 150


def test_a_batched_simulator():
    assert learns_cartpole(gym.make_vec("CartPole-v1", 8, vectorization_mode="vector_entry_point"))


def test_envpool():
    envpool = pytest.importorskip("envpool")
    assert learns_cartpole(envpool.make_gymnasium("CartPole-v1", num_envs=8, seed=0))
    with pytest.raises(ValueError, match="batch_size"):
        train(envpool.make_gymnasium("CartPole-v1", num_envs=4, batch_size=2), "run")

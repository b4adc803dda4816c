"""Archives that the real Stable-Baselines3 wrote, by `scripts/sb3/record_archives.py`."""

import os
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import rlburn

KEPT = Path(__file__).parent / "sb3"
CASES = sorted(Path(os.environ.get("RLBURN_SB3_ARCHIVES", KEPT)).iterdir())
PLAYABLE = [case for case in CASES if (case / "expected.npz").exists()]
CAUSES = {"extractor": "`__main__.Extractor`", "activation": "LeakyReLU", "sde": "use_sde", "policy": "QRDQNPolicy"}


def recorded(case):
    inputs = dict(np.load(case / "expected.npz"))
    return inputs, inputs.pop("action")


def copy(name):
    shutil.copytree(next(KEPT.glob(f"{name}-2.9*")), ".", dirs_exist_ok=True)


@pytest.mark.parametrize("case", PLAYABLE, ids=lambda case: case.name)
def test_an_archive_gives_its_actions(shell, case):
    inputs, expected = recorded(case)
    observation = inputs.get("observation", {name.split(".")[-1]: part for name, part in inputs.items()})
    actions, _ = rlburn.load(case / "model.zip").predict(observation, deterministic=True)
    np.testing.assert_allclose(actions, expected, atol=1e-5)

    flags = ""
    for name, part in inputs.items():
        np.save(f"{name}.npy", part)
        flags += f" --obs {name}.npy" if name in ("observation", "observation.c") else f" --part {name[-1]}={name}.npy"
    np.testing.assert_allclose(shell.json(f"predict {case}/model.zip {flags}")["action"], expected, atol=1e-5)

    shell.json(f"export {case}/model.zip --out model.onnx")
    np.testing.assert_allclose(onnxruntime.InferenceSession("model.onnx").run(None, inputs)[0], expected, atol=1e-5)


@pytest.mark.parametrize("case", sorted(set(CASES) - set(PLAYABLE)), ids=lambda case: case.name)
def test_what_cannot_be_played_is_refused_by_name(shell, case):
    assert CAUSES[case.name.split("-")[1]] in shell.run(f"eval {case}/model.zip --env cartpole", status=2)


def test_an_image_may_have_its_channels_first():
    copy("ppo-cnn")
    inputs, expected = recorded(Path())
    actions, _ = rlburn.load("model.zip").predict(inputs["observation"].transpose(0, 3, 1, 2), deterministic=True)
    np.testing.assert_allclose(actions, expected, atol=1e-5)


@pytest.mark.parametrize("name, preset", [("ppo", "ppo"), ("sac-critics", "sac"), ("tqc", "tqc"), ("ddpg", "td3")])
def test_an_archive_is_scored_and_trained_on(shell, name, preset):
    copy(name)
    env = "--env gym:problems:Torques-v0"
    assert "name that with --env" in shell.run("eval model.zip", status=2)
    assert "with the actions" in shell.run("eval model.zip --env pendulum", status=2)
    assert ("normalised by vecnormalize.pkl" in shell.run(f"eval model.zip {env} --episodes 1")) == (name == "ppo")
    still = "--steps 110 --set sampler.horizon=110 --set optimizer.learning_rate=0 --set eval.episodes=0"
    assert shell.json(f"train {preset} {env} --load-all model.zip {still} --out run")["updates"] > 0
    inputs, expected = recorded(Path())
    actions, _ = rlburn.load("run").predict(inputs["observation"], deterministic=True)
    # Its statistics of the observations move on.
    np.testing.assert_allclose(actions, expected, atol=0.5 if name == "ppo" else 1e-5)


def test_an_archive_is_judged_by_logs(shell):
    copy("dqn")
    shell.json("eval model.zip --env gym:problems:Gears-v0 --episodes 8 --epsilon 0.5 --record logs.json")
    assert shell.json("ope model.zip --data logs.json --set fqe.passes=2")["episodes"] == 8


def test_statistics_are_found_under_their_usual_names_and_missed_with_a_warning():
    copy("ppo")
    inputs, expected = recorded(Path())
    os.rename("model.zip", "rl_64_steps.zip")
    os.mkdir("rl_64_steps")
    place = "vecnormalize.pkl"
    for name in ["rl_vecnormalize_64_steps.pkl", "rl_64_steps/vecnormalize.pkl", "vec_normalize.pkl"]:
        place = shutil.move(place, name)
        actions, _ = rlburn.load("rl_64_steps.zip").predict(inputs["observation"], deterministic=True)
        np.testing.assert_allclose(actions, expected, atol=1e-5)
    shutil.move(place, "my_normalizer.pkl")
    with pytest.warns(UserWarning, match="without my_normalizer.pkl"):
        rlburn.load("rl_64_steps.zip")
    os.remove("my_normalizer.pkl")
    with pytest.warns(UserWarning, match="trained with `VecNormalize`"):
        rlburn.load("rl_64_steps.zip")


@pytest.mark.parametrize("name", ["best_model", "model"])
def test_the_zoos_models_take_the_statistics_in_its_folder(name):
    copy("sac")
    shutil.copy("model.zip", "best_model.zip")
    os.renames("vecnormalize.pkl", "model/vecnormalize.pkl")
    inputs, expected = recorded(Path())
    actions, _ = rlburn.load(name).predict(inputs["observation"], deterministic=True)
    np.testing.assert_allclose(actions, expected, atol=1e-5)


def test_another_models_statistics_are_passed_over():
    copy("ppo")
    copy("a2c")
    inputs, expected = recorded(Path())
    assert (rlburn.load("model.zip").predict(inputs["observation"], deterministic=True)[0] == expected).all()


def test_a_cut_archive_is_refused(shell):
    copy("td3")
    os.truncate("model.zip", 2000)
    assert "it is cut or damaged" in shell.run("export model.zip --out model.onnx", status=2)


def test_an_unpacked_archive_is_refused_as_that(shell):
    copy("td3")
    shutil.unpack_archive("model.zip", "download")
    assert "that was unpacked" in shell.run("export download --out model.onnx", status=2)


def test_an_archive_that_was_packed_again_in_a_folder_opens():
    copy("td3")
    with zipfile.ZipFile("model.zip") as archive:
        archive.extractall("packed/model")
    inputs, expected = recorded(Path())
    agent = rlburn.load(shutil.make_archive("again", "zip", "packed"))
    np.testing.assert_allclose(agent.predict(inputs["observation"], deterministic=True)[0], expected, atol=1e-5)


def test_nothing_in_a_pickle_is_run(shell):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    copy("ppo")
    Path("vecnormalize.pkl").write_bytes(pickle.dumps(Trap()))
    assert "has no `norm_obs`" in shell.run("export model.zip --out model.onnx", status=2)
    assert not os.path.exists("sprung")

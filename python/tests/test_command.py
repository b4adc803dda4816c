"""`gym:ID` in the other commands, and in files of settings."""

import shutil
from pathlib import Path

from conftest import QUICK, QUICK_FLAGS, weights

import rlburn

MODULE = """
import pathlib, gymnasium
pathlib.Path("imported").touch()
gymnasium.register("Pole-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=20)
"""


def test_keywords_reach_make_as_they_were_written(shell):
    Path("run.toml").write_text(
        '[algo]\nname = "ppo"\n[env]\nid = "gym:problems:Echo-v0"\n'
        '[env.kwargs]\nfile = "echo"\nkept = 2.0\nreplaced = 1\nday = 2020-01-02\ninner = { a = 1 }\n'
    )
    keywords = "replaced=-5.0 flag=False map=8x8 sizes=(3,4) inner.b=0.30000000000000004"
    shell.run(
        f"train run.toml --steps 128 --out run {QUICK_FLAGS} --set env.kwargs."
        + " --set env.kwargs.".join(keywords.split())
    )
    expected = (
        "{'day': '2020-01-02', 'flag': False, 'inner': {'a': 1, 'b': 0.30000000000000004}, 'kept': 2.0, "
        "'map': '8x8', 'replaced': -5.0, 'sizes': [3, 4]}"
    )
    assert Path("echo").read_text() == expected
    for line in ["resume run --steps 256", "eval run --episodes 1"]:
        Path("echo").unlink()
        shell.run(line)
        assert Path("echo").read_text() == expected
    shell.run("eval run --episodes 1 --set env.kwargs.kept=3")
    assert Path("echo").read_text() == expected.replace("2.0,", "3,")
    for value in ["None", "inf"]:
        assert "env.kwargs.kept" in shell.run(f"train run.toml --set env.kwargs.kept={value}", status=2)


def test_a_file_of_weights_alone_imports_nothing(shell):
    Path("own_module.py").write_text(MODULE)
    shell.run(f"train ppo --env gym:own_module:Pole-v0 --steps 128 --out run {QUICK_FLAGS}")
    Path("imported").unlink()
    Path("download").mkdir()
    shutil.copy("run/model.safetensors", "download")

    for path in ["download", "download/model.safetensors"]:
        assert "--env" in shell.run(f"eval {path}", status=2)
        rlburn.load(path).predict([0, 0, 0, 0])
    shell.run("report run --out page.html")
    assert not Path("imported").exists()

    scores = shell.json("eval download/model.safetensors --env gym:own_module:Pole-v0")["scores"]
    assert scores == shell.json("eval run")["scores"] == shell.json("eval run --best")["scores"]


def test_the_working_directory_hides_no_package(shell):
    Path("gymnasium.py").write_text("raise SystemExit")
    assert shell.json(f"train ppo --env gym:CartPole-v1 --steps 128 {QUICK_FLAGS}")["steps"] == 128


def test_a_video_is_of_what_it_renders(shell):
    shell.run(f"train ppo --env gym:CartPole-v1 --steps 128 --out pole {QUICK_FLAGS}")
    assert (
        shell.json("eval pole --episodes 2 --video pole.gif")["scores"]
        == shell.json("eval pole --episodes 2")["scores"]
    )
    assert Path("pole.gif").read_bytes()[:10] == b"GIF89a" + (600).to_bytes(2, "little") + (400).to_bytes(2, "little")

    rlburn.train("ppo", "cartpole", steps=128, out="own", settings=QUICK, verbose=False)
    shell.run("eval own --episodes 1 --env gym:CartPole-v1 --video own.gif")
    shell.run(f"train ppo --env gym:problems:Walk-v0 --steps 128 --out walk {QUICK_FLAGS}")
    assert "rgb_array" in shell.run("eval walk --video walk.gif", status=2)


def test_a_sweep_varies_a_keyword(shell):
    Path("sweep.toml").write_text(
        'base = "ppo"\nenvs = ["gym:Pendulum-v1"]\nseeds = [0]\n'
        "[set]\nrun.steps = 128\nsampler.horizon = 128\neval.episodes = 1\n[grid]\nenv.kwargs.g = [2.0, 9.5]\n"
    )
    first, second = (run["folder"] for run in shell.json("sweep sweep.toml --out sweep")["runs"])
    assert "g = 2.0" in Path(first, "config.toml").read_text()
    assert weights(first) != weights(second)
    shell.run("report sweep --out page.html")
    assert "g = 9.5" in Path("page.html").read_text().replace("g=", "g = ")

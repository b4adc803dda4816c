# An rlburn worker. Its standard input is a socket, which first brings the other files of this folder.
import sys

# Only a module that the user names may come from the working directory.
sys.path[:] = [folder for folder in sys.path if folder]


def boot() -> None:
    import json
    import os
    import types

    channel = open(os.dup(0), "rb"), open(os.dup(0), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sources = json.loads(channel[0].readline())

    def report(problem: str) -> None:
        channel[1].write(len(problem.encode()).to_bytes(8, "little") + problem.encode())
        channel[1].flush()

    install = "`" + sys.executable + " -m pip install --upgrade gymnasium`"
    cure = ": run " + install + ", or name another Python in RLBURN_PYTHON"
    if sys.version_info < (3, 10):  # noqa: UP036
        return report(sys.executable + " is older than Python 3.10: name a newer one in RLBURN_PYTHON")
    try:
        import gymnasium
    except ImportError as error:
        return report(sys.executable + " cannot import Gymnasium (" + str(error) + ")" + cure)
    if gymnasium.__version__.startswith("0."):
        return report(sys.executable + " has Gymnasium " + gymnasium.__version__ + ", but 1.0 is needed" + cure)

    sys.modules["rlburn_worker"] = types.ModuleType("rlburn_worker")
    for name, source in sources:
        module = sys.modules["rlburn_worker." + name] = types.ModuleType("rlburn_worker." + name)
        module.__package__ = "rlburn_worker"
        exec(compile(source, "<rlburn worker>/" + name + ".py", "exec"), module.__dict__)
    report("")
    sys.modules["rlburn_worker.process"].serve(*channel)


boot()

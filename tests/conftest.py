import gc
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest
import typer.main

# Test processes run side by side, and the tables are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
gc.set_threshold(100_000)  # As the command does.
# Typer would build its parser anew for each of a thousand commands.
typer.main.get_command = cache(typer.main.get_command)


def pytest_collection_finish():
    """The imports' millions of objects stay, so the collector need not search them again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    # `mktemp` would list thousands of folders for each test.
    monkeypatch.setenv(
        "XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "caches" / uuid4().hex)
    )


def with_folds(count):
    """Learners with no option for their folds, such as `terms` and `trees`, get so many."""
    from ite.core.learner import Learner

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Learner, "fold_count", lambda self: count)
        yield


@pytest.fixture(scope="module")
def two_folds():
    """For a file about what goes in and comes out."""
    yield from with_folds(2)


@pytest.fixture(scope="module")
def three_folds():
    """For a file whose known effects do not need five."""
    yield from with_folds(3)


@pytest.fixture
def in_process(monkeypatch):
    """Saves the second that it takes to start pyreadstat in a process of its own."""
    from joblib.externals import loky

    monkeypatch.setattr(
        loky, "ProcessPoolExecutor", lambda workers, env: ThreadPoolExecutor(workers)
    )


@pytest.fixture
def benchmark_files():
    folder = os.environ.get("ITE_DATA_DIR")
    if not folder or not Path(folder).is_dir():
        pytest.skip("ITE_DATA_DIR does not name a folder of benchmark files")
    return Path(folder)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `ite WORDS...` in an empty folder, and gives its status, out and err."""
    import shlex

    from ite.cli.app import main

    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert (stop.value.code or 0) == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def trial(tmp_path):
    """trial.csv: the drug raises the score by 2 + age, and older people got it more often."""
    rng = np.random.default_rng(0)
    age, dose = rng.standard_normal((2, 300)).round(3)
    treated = rng.random(300) < 1 / (1 + np.exp(-age / 2))
    frame = pd.DataFrame(
        {
            "age": age,
            "dose": dose,
            "arm": np.where(treated, "drug", "placebo"),
            "score": (age + treated * (2 + age) + 0.3 * rng.standard_normal(300)).round(3),
        }
    )
    frame.to_csv(tmp_path / "trial.csv", index=False)
    return frame

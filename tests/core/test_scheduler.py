import json
import multiprocessing
import threading
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch

distributed = pytest.importorskip("distributed")

NETWORK = "--set epochs=10 --set mlp.widths=8 --set per-arm.widths=8"


@contextmanager
def one_import_for_all_workers():
    import dask

    method = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
    with dask.config.set({"distributed.worker.multiprocessing-method": method}):
        modules = ["distributed", "ite.plugins.builtin", "sklearn.ensemble", "scipy.stats"]
        distributed.utils.get_mp_context().set_forkserver_preload(modules)
        yield


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        one_import_for_all_workers(),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as started,
        distributed.Client(started, set_as_default=False) as client,
    ):
        yield client


def kill_a_busy_worker(client, killed):
    """Waits until work is both done and in hand, then kills a worker that holds some."""
    deadline = time.monotonic() + 120
    finished = 0
    while time.monotonic() < deadline and not killed:
        busy = {address: tasks for address, tasks in client.processing().items() if tasks}
        finished = finished or sum(map(len, client.has_what().values())) or len(busy) > 1
        if finished and busy:
            address = next(iter(busy))
            nanny = next(n for n in client.cluster.workers.values() if n.worker_address == address)
            nanny.process.process._process.kill()
            killed.append(address)
        time.sleep(0.02)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(command, cluster):
    line = f"bench synthetic --rows 300,400,500 --model tarnet,cfrnet --runs 1-2 {NETWORK} --json"
    killed = []
    killer = threading.Thread(target=kill_a_busy_worker, args=(cluster, killed), daemon=True)
    killer.start()
    remote = json.loads(command(f"{line} --scheduler {cluster.scheduler.address}").out)
    assert killed
    assert killed[0] not in cluster.nthreads()
    local = json.loads(command(f"{line} --jobs 1").out)
    assert [row["runs"] for row in remote] == [2] * 6
    assert [r["pehe_out"] for r in remote] == pytest.approx([r["pehe_out"] for r in local], 1e-5)


def test_candidates_and_trials_give_the_local_results(command, cluster, trial, monkeypatch):
    effects, specs = [], []
    for where in ("--jobs 1", f"--scheduler {cluster.scheduler.address}"):
        command(f"fit trial.csv -t arm -y score -x all --effort quick {where} -o model.ite")
        command("predict model.ite trial.csv -o effects.csv")
        effects.append(pd.read_csv("effects.csv").effect)
        monkeypatch.setenv("XDG_CACHE_HOME", f"cache{len(specs)}")
        tune = "tune trial.csv -t arm -y score -x all --model cfrnet --set epochs=2 --trials 7"
        specs.append(command(f"{tune} {where}").out)
    np.testing.assert_allclose(*effects, atol=1e-5)
    assert specs[0] == specs[1]


def test_a_lone_worker_with_one_thread_trains_and_chooses_the_device(command, trial, monkeypatch):
    seen = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: seen.append(here()) or False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: seen.append(here()) or 0)
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with distributed.LocalCluster(1, processes=False, threads_per_worker=1, **options) as lone:
        line = (
            f"fit trial.csv -t arm -y score -x all -m tarnet --scheduler {lone.scheduler.address}"
        )
        command(f"{line} --set epochs=1 --set mlp.widths=4")
        assert "on the worker" in command(f"{line} --device cuda", 2).err
    assert seen and not any(seen)


def here():
    return threading.current_thread() is threading.main_thread()

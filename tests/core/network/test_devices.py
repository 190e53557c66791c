import contextlib
import json
from unittest import mock

import attrs
import numpy as np
import pytest
import torch
from known_effects import simulate
from small_networks import batch_of, narrow

import ite
from ite.core.learner import train
from ite.core.network import machine
from ite.core.network.machine import resolve_device
from ite.core.network.trainer import feed, stepper
from ite.core.network.trainer.capture import Captured, can_capture, step_on
from ite.core.network.trainer.member import make_member
from ite.core.network.training import make_plan
from ite.plugins import models

MODELS = [*models.MODELS, "rcfr", "der-cfr", "abcei", "transtee"]
STUDY = simulate(rows=300, arms=3)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU here")


def members_and_plan(spec):
    return [make_member(spec, STUDY, s) for s in (0, 1)], make_plan(spec.training, len(STUDY), 1)


def outcomes(spec, device):
    return train(spec, STUDY, ite.Run(device=device)).model.outcomes(STUDY.x)


@attrs.frozen(kw_only=True)
class ReadsBack(ite.Distance):
    def distance(self, treated, control):
        gap = (treated.mean() - control.mean()).square().sum(dim=1)
        return gap if gap.max().item() > 0.01 else 0 * gap


@pytest.mark.parametrize("name", MODELS)
def test_every_step_runs_on_the_meta_device(name):
    objective = step_on("meta", *members_and_plan(ite.lookup("model", name)))
    assert {value.device.type for value in objective.state_dict().values()} == {"meta"}


def test_only_steps_that_need_no_host_are_captured():
    specs = [narrow("snet+"), narrow("tedvae"), narrow(ite.compose(balancer=ReadsBack()))]
    assert [can_capture(*members_and_plan(spec)) for spec in specs] == [True, False, False]


def test_gathering_a_few_batches_at_a_time_changes_nothing(monkeypatch):
    spec = narrow("tarnet", epochs=3, batch_size=16)
    at_once = outcomes(spec, "cpu")
    monkeypatch.setattr(feed, "_BLOCK_CELLS", 700)
    np.testing.assert_array_equal(outcomes(spec, "cpu"), at_once)


def test_a_table_too_large_for_the_device_is_sent_in_blocks(monkeypatch):
    monkeypatch.setattr(feed, "fits_on", lambda device, size: False)
    batches = feed.Feed(*members_and_plan(narrow("tarnet")), torch.device("meta"))
    assert batches._x.device.type == "cpu"
    assert {batch.x.device.type for batch in batches.epoch(1)} == {"meta"}


def test_running_out_of_device_memory_gives_a_remedy(monkeypatch):
    def exhausted(self, batch):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(stepper.Stepper, "__call__", exhausted)
    with pytest.raises(ite.IteError, match=r"out of memory.*batch_size"):
        outcomes(narrow("tarnet"), "cpu")


def test_an_absent_device_is_named():
    with pytest.raises(ite.IteError, match=r"cuda:99.*--device cpu"):
        resolve_device("cuda:99")


@pytest.fixture
def unusable_gpu(monkeypatch):
    """torch reports a GPU, as it does when its build has no kernels for that GPU."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    error = RuntimeError("CUDA error: no kernel image is available\nCompile with more advice")
    monkeypatch.setattr(machine, "_try_kernels", mock.Mock(side_effect=error))


def test_auto_warns_of_a_gpu_that_cannot_run_and_uses_the_cpu(unusable_gpu, command, trial):
    line = "fit trial.csv -t arm -y score -x all --effort quick --json"
    result = command(line)
    assert "no kernel image is available), so networks train on the CPU" in result.err
    assert json.loads(result.out)["arms"] == json.loads(command(f"{line} --device cpu").out)["arms"]


@pytest.mark.parametrize("model", ["auto", "tarnet"])
def test_asking_for_a_gpu_that_cannot_run_is_one_message(unusable_gpu, command, trial, model):
    message = command(f"fit trial.csv -t arm -y score -x all -m {model} --device cuda", 2).err
    assert "no kernel image" in message and "--device cpu" in message and "advice" not in message


def test_a_gpu_that_passes_the_trial_is_taken(unusable_gpu, monkeypatch):
    monkeypatch.setattr(machine, "_try_kernels", lambda name: None)
    assert [resolve_device(name) for name in ("auto", "cuda:0")] == ["cuda", "cuda:0"]


def test_a_capture_uses_the_stream_that_it_warmed_up_on(monkeypatch):
    cuda, step = mock.MagicMock(), mock.Mock()
    cuda.Stream.side_effect = lambda: mock.Mock()
    monkeypatch.setattr(torch, "cuda", cuda)
    captured = Captured(step)
    for _ in range(6):
        captured(batch_of([[1]], [[2]]))
    (stream,) = {call.args[0] for call in cuda.stream.call_args_list}
    cuda.graph.assert_called_once_with(cuda.CUDAGraph(), stream=stream)
    assert (step.call_count, cuda.CUDAGraph().replay.call_count) == (3 + 1, 3)


@contextlib.contextmanager
def doubles():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "setting",
    [doubles, lambda: torch.device("meta"), torch.inference_mode, lambda: torch.autocast("cpu")],
)
def test_the_users_settings_of_torch_change_nothing(setting):
    spec = narrow("abcei", epochs=2, folds=2)
    with setting():
        (fit,) = ite.Spec.train_together([(spec, STUDY, ite.Run())])
        found = fit.model.outcomes(STUDY.x)
    np.testing.assert_array_equal(found, outcomes(spec, "cpu"))


@needs_gpu
@pytest.mark.parametrize("name", MODELS)
def test_cuda_agrees_with_the_cpu(name):
    spec = narrow(name, epochs=5)
    np.testing.assert_allclose(outcomes(spec, "cuda"), outcomes(spec, "cpu"), atol=5e-3)


@needs_gpu
@pytest.mark.parametrize("name", ["snet+", "dragonnet-tr+", "rcn-wasserstein", "cfr", "der-cfr"])
def test_a_cuda_graph_agrees_with_eager_steps(name):
    spec = narrow(name, epochs=30, patience=2, batch_size=32, learning_rate=0.01)
    captured = outcomes(spec.with_options(cuda_graph=True), "cuda")
    np.testing.assert_allclose(captured, outcomes(spec, "cuda"), atol=5e-3)


@needs_gpu
def test_streaming_to_the_gpu_changes_nothing(monkeypatch):
    resident = outcomes(narrow("snet+", epochs=3), "cuda")
    monkeypatch.setattr(feed, "fits_on", lambda device, size: False)
    np.testing.assert_allclose(outcomes(narrow("snet+", epochs=3), "cuda"), resident, atol=1e-5)

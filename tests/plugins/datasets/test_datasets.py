import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

import ite
from ite.metrics import pehe
from ite.plugins.datasets.archives import ACIC, IHDP, Jobs
from ite.plugins.datasets.download import Remote, locate
from ite.plugins.datasets.simulated import Classroom, Synthetic, SyntheticNull


def joined(data, read):
    return np.concatenate([read(data.train), read(data.test)])


def test_synthetic_has_its_known_moments():
    train = Synthetic(rows=200_000).load(1, None).train
    y, t = train.study.y, train.study.t
    assert (train.effect.mean(), train.effect.std()) == pytest.approx((5, 10**0.5), abs=0.03)
    assert t.mean() == pytest.approx(0.52, abs=0.01)
    assert y[t == 1].mean() - y[t == 0].mean() - 5 == pytest.approx(3.1, abs=0.1)


def test_a_sweep_keeps_the_covariates_and_the_null_has_no_effect():
    few, many = (SyntheticNull(confounders=c).load(3, None) for c in (10, 13))
    assert (len(few.train.study), len(few.test.study)) == (2100, 900)
    np.testing.assert_array_equal(few.test.study.x, many.test.study.x)
    assert not few.test.effect.any()
    assert Synthetic(confounders=13).load(3, None).train.effect.mean() == pytest.approx(2, abs=0.15)
    assert [Synthetic(rows=n).preset() for n in (5000, 4321)] == ["w5-c10-o5-5K", "w5-c10-o5-3K"]


def test_the_classroom_has_the_published_shape():
    data = Classroom().load(1, None)
    effect = joined(data, lambda split: split.effect)
    assert joined(data, lambda split: split.study.x).shape == (384, 15)
    assert joined(data, lambda split: split.study.t).sum() == 147
    assert effect.mean() == pytest.approx(0.86 - 0.73)
    assert 0.1 < (effect < 0).mean() < 0.45


def test_ihdp_gives_the_reference_error_for_least_squares(benchmark_files):
    errors = []
    for run in range(1, 101):
        data = IHDP().load(run, benchmark_files)
        study = data.train.study
        seen, new = (np.c_[np.ones(len(x)), x] for x in (study.x, data.test.study.x))
        lines = [np.linalg.lstsq(seen[study.t == a], study.y[study.t == a])[0] for a in (0, 1)]
        errors.append(pehe(new @ (lines[1] - lines[0]), data.test.effect))
    assert (np.mean(errors), np.median(errors)) == pytest.approx((2.48, 1.13), abs=0.01)
    assert IHDP(rescale=True).load(9, benchmark_files).train.effect.std() == pytest.approx(1)


def test_jobs_and_acic_give_their_reference_effects(benchmark_files):
    jobs = Jobs().load(4, benchmark_files)
    y, t = (joined(jobs, lambda s, k=k: getattr(s.study, k)[s.randomised]) for k in "yt")
    assert y[t == 1].mean() - y[t == 0].mean() == pytest.approx(0.0779, abs=1e-4)
    acic = ACIC().load(2, benchmark_files)
    assert joined(acic, lambda split: split.effect).mean() == pytest.approx(4.679, abs=1e-3)
    assert len(acic.test.study) == 961


def test_a_missing_or_damaged_file_is_named(tmp_path):
    with pytest.raises(ite.IteError, match=r"save it as .*ihdp_npci_1-100.train.npz"):
        IHDP().load(1, tmp_path)
    (tmp_path / "ihdp_npci_1-100.train.npz").write_text("<html>")
    with pytest.raises(ite.IteError, match="not the benchmark's file"):
        IHDP().load(1, tmp_path)


def test_downloads_are_checked_and_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "x.csv").write_bytes(b"a\n1\n")
    sha256 = hashlib.sha256(b"a\r\n1\r\n").hexdigest()
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{site.server_port}/x.csv"
        with pytest.raises(ite.IteError, match="checksum is wrong"):
            locate(Remote("x.csv", url, "0" * 64), None)
        path = locate(Remote("x.csv", url, sha256), None)
        site.shutdown()
    assert locate(Remote("x.csv", url, sha256), None) == path
    with pytest.raises(ite.IteError, match=r"Could not download.*DIR/y.csv.*--data-dir"):
        locate(Remote("y.csv", url, sha256), None)

"""Times one library on one saved table, and prints JSON. `benchmarks.speed` runs it.

It also runs in CATENets' environment, so it imports `ite` only where it times it.

    python -m benchmarks.support.one_fit LIBRARY MODEL DATA.npz [EPOCHS [MEMBERS [DEVICE]]]
"""

import json
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Data = Mapping[str, np.ndarray]
Predict = Callable[[np.ndarray], Any]

# Both libraries get the paper's sizes, and validate every epoch without ever stopping early.
_SIZES = {"n_layers_r": 3, "n_layers_out": 2, "n_units_out": 100, "batch_size": 100}
_NEVER = 10**6


def catenets_torch(model: str, data: Data, epochs: int) -> Predict:
    from catenets.models.torch import SNet, TARNet

    options = _SIZES | {"n_iter": epochs, "patience": _NEVER, "batch_norm": False}
    if model == "snet":
        net = SNet(data["x"].shape[1], n_units_r=100, n_units_r_small=50, **options)
    else:
        net = TARNet(data["x"].shape[1], n_units_r=200, **options)
    net.fit(data["x"], data["y"], data["t"])
    return lambda x: net.predict(x).detach().cpu().numpy()


def catenets_jax(model: str, data: Data, epochs: int) -> Predict:
    import jax
    from catenets.models.jax import SNet, TARNet

    options = _SIZES | {"n_iter": epochs, "patience": _NEVER}
    if model == "snet":
        net = SNet(n_units_r=100, n_units_r_small=50, penalty_orthogonal=0.01, **options)
    else:
        net = TARNet(n_units_r=200, **options)
    net.fit(data["x"], data["y"], data["t"])
    jax.block_until_ready(net._params)
    return net.predict


def ite_network(model: str, data: Data, epochs: int, members: int, device: str) -> Predict:
    """Each member is a whole fit on the same rows, from its own seed. The first one predicts.

    The model is a name, or "copy" or "plain-copy", a plugin's TARNet. It trains as in its paper.
    With ":default" after it, it has the default training, and `members` are its folds.
    """
    import ite
    from benchmarks.support.plugin_copy import tarnet
    from ite.core.model.resolve import resolve

    options = {"epochs": epochs, "patience": _NEVER, "cuda_graph": device == "cuda-graph"}
    name, _, default = model.partition(":")
    study, device = ite.Study(x=data["x"], t=data["t"], y=data["y"]), device.partition("-")[0]
    if default:
        spec = resolve(name, options={"epochs": epochs, "folds": members}).learner
        fitted = ite.train(spec, study, ite.Run(device=device)).model
        return lambda x: np.diff(fitted.outcomes(x))
    chosen = tarnet(plain=name == "plain-copy") if name.endswith("copy") else name
    spec = resolve(chosen, preset="paper", options=options).learner
    jobs = [(spec, study, ite.Run(seed=seed, device=device)) for seed in range(members)]
    first = spec.train_together(jobs)[0]
    if isinstance(first, Exception):
        raise first
    return lambda x: np.diff(first.model.outcomes(x))


def at_defaults(library: str, data: Data) -> Predict:
    """For `auto`, all that `Estimator.fit` does; peers train when asked to predict."""
    import ite
    from benchmarks.support.peers import PEERS

    if library == "ite":
        return ite.Estimator(device="cpu").fit(data["x"], data["y"], treatment=data["t"]).effect
    study = ite.Study(x=data["x"], t=data["t"], y=data["y"])
    return lambda x: PEERS[library](study, x, 0).effects


def main(
    library: str, model: str, path: str, epochs: str = "0", members: str = "1", device: str = "cpu"
) -> None:
    data = dict(np.load(path))

    def timed(rows: Data, count: int) -> tuple[float, np.ndarray]:
        start = time.perf_counter()
        if model == "default":
            predict = at_defaults(library, rows)
        elif library == "ite":
            predict = ite_network(model, rows, count, int(members), device)
        else:
            predict = {"torch": catenets_torch, "jax": catenets_jax}[library](model, rows, count)
        effect = np.asarray(predict(data["test_x"])).ravel()
        return time.perf_counter() - start, effect

    # A first small fit pays for the imports. What one epoch then takes is mostly a fixed cost.
    timed({k: data[k][:150] for k in ("x", "t", "y")} if model == "default" else data, 1)
    fixed = timed(data, 1)[0] if model != "default" else 0.0
    seconds, effect = timed(data, int(epochs))
    error = float(np.sqrt(np.mean((effect - data["test_effect"]) ** 2)))
    print(json.dumps({"seconds": seconds, "fixed": fixed, "pehe": error}))


if __name__ == "__main__":
    main(*sys.argv[1:])

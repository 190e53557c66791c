"""Looking inside a fitted network, for the `Estimator`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ite.core.errors import IteError
from ite.core.learner import Fitted
from ite.core.model.resolve import Named
from ite.core.network.blended import BlendedNetwork
from ite.core.network.fitted import FittedNetwork
from ite.core.network.history import as_frame
from ite.core.network.trainer.spec import Spec
from ite.core.study import Floats

if TYPE_CHECKING:
    import pandas as pd


def network_of(fitted: Fitted) -> FittedNetwork | BlendedNetwork:
    if not isinstance(network := fitted.learnt, FittedNetwork | BlendedNetwork):
        raise IteError("Only a network has features and channels. Fit one, such as 'tarnet'.")
    return network


def channel_columns(fitted: Fitted, x: Floats, arms: Sequence[str]) -> dict[str, Floats]:
    """Every head's (n,) channels for each arm. They are the first member's, as theirs differ."""
    network, columns = network_of(fitted), {}
    for head in network.spec.heads:
        channels = network.channels(x, head)
        for place, channel in np.ndindex(channels.shape[1:]):
            columns[f"channel_{head}_{channel}_{arms[place]}"] = channels[:, place, channel]
    return columns


def history_of(fitted: Fitted) -> "pd.DataFrame | None":
    """None unless it is a network that was trained in this process."""
    fitted = fitted.learnt
    last = fitted.second if isinstance(fitted, BlendedNetwork) else fitted
    return as_frame(last.curves) if isinstance(last, FittedNetwork) and last.curves else None


def check_callback(callback: object, model: Named) -> None:
    if callback is not None and not callable(callback):
        raise IteError(f"callback must be a function of one ite.Epoch, but is {callback!r:.80}.")
    if callback is not None and not isinstance(model.learner, Spec):
        raise IteError(
            f"A callback follows a network's epochs, but {model.name!r} is not a network. Leave it "
            "out, or choose a model such as 'tarnet'."
        )

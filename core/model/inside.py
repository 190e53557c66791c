"""Looking inside a fitted network, for the `Estimator`."""

from typing import TYPE_CHECKING

from ite.core.errors import IteError
from ite.core.learner import Fitted
from ite.core.model.resolve import Named
from ite.core.network.blended import BlendedNetwork, network_in
from ite.core.network.fitted import FittedNetwork
from ite.core.network.history import as_frame
from ite.core.network.trainer.spec import Spec

if TYPE_CHECKING:
    import pandas as pd


def network_of(fitted: Fitted) -> FittedNetwork:
    if (network := network_in(fitted.learnt)) is None:
        raise IteError("Only a network has features and channels. Fit one, such as 'tarnet'.")
    return network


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

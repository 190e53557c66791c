"""The contracts that plugins must meet, as checks for their own tests.

Each raises `AssertionError`, naming the promise that was broken.
"""

from ite.testing.encoders import check_encoder
from ite.testing.parts import check_learner, check_part
from ite.testing.questions import check_identification, check_outcome

__all__ = ["check_encoder", "check_identification", "check_learner", "check_outcome", "check_part"]

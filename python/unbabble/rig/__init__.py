"""Inspect a recording, and present it to the model as a faultless rig would have made it."""

from unbabble.rig.inspection import inspect
from unbabble.rig.view import Rig

__all__ = ["Rig", "inspect"]

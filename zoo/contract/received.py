"""Models that were trained elsewhere: how a plugin describes them, and runs them."""

from abc import abstractmethod
from pathlib import Path

from zoo.contract.errors import ContractError
from zoo.contract.examples import Examples
from zoo.contract.method import Context, Method


class ReceivedMethod(Method):
    """Only predicts, for its own classes: `task` holds those, and the harness meets them with the data's."""

    @abstractmethod
    def open(self, source: str) -> None:
        """Load the model that the loader described. It must run none of the model's own code."""

    def fit(self, train: Examples, val: Examples, context: Context) -> None:
        raise ContractError("a received model is not trained")

    def save(self, folder: Path) -> None:
        raise ContractError("a received model is not copied into the run")

    def load(self, folder: Path) -> None:
        self.open(str(folder))

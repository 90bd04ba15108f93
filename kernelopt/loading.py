"""Reading back a saved solution or estimator."""

from os import PathLike
from typing import Any

import numpy as np

from . import inputs, storage
from .errors import InputError
from .losses import Loss
from .solution import Solution


def load(path: str | PathLike[str], *, kernel: Any = None, loss: Any = None) -> Any:
    """The solution or fitted estimator that `save` wrote. Loading runs no code from the file.

    A kernel that wraps a function or class of your own is passed again as `kernel`. A loss of your own is needed
    only for its probabilities.
    """
    inputs.instance("loss", loss, Loss | None, "the loss that the model was solved with")
    content = storage.read(path, kernel, loss)
    solutions = [Solution(one["predictor"], one["certificate"], one["solver"]) for one in content["solutions"]]
    for solution, record in zip(solutions, content["solutions"], strict=True):
        if record["probe"] is not None:
            points, scores = record["probe"]
            if not np.allclose(solution._predictor.function(points), scores, 1e-6, 1e-6 * np.abs(scores).max()):
                raise InputError(
                    f"kernel= gives other scores than the kernel that {path} was saved with. Pass that one."
                )
    if "estimator" not in content:
        return solutions[0]
    from .estimators import restore

    return restore(content, solutions)

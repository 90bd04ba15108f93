"""The progress bar of a long solve."""

import sys
import time
from typing import Any

import numpy as np

DELAY = 2.0  # seconds


class Progress:
    """A bar that fills as the relative gap falls from 1 to `tol`, on a log scale.

    With `show=None` it appears after DELAY, and only in a terminal or a notebook.
    """

    def __init__(self, show: bool | None, tol: float) -> None:
        self.show, self.tol = show, tol
        self.due = time.perf_counter() + (0 if show else np.inf if show is not None else DELAY)
        self.bar: Any = None

    def update(self, solver: str, relative_gap: float) -> None:
        if time.perf_counter() < self.due:
            return
        text = f"{solver}: gap {relative_gap:.1e} → {self.tol:g}"
        if self.bar is None:
            from tqdm import tqdm

            # A notebook's output is no terminal, but it does redraw a line. Elsewhere tqdm decides.
            in_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "marimo"))
            self.bar = tqdm(
                desc=text,
                total=1,
                bar_format="{desc} {bar} {elapsed}",
                leave=False,
                miniters=0,
                disable=False if self.show or in_notebook else None,
            )
        self.bar.set_description_str(text, refresh=False)
        self.bar.update(
            np.log(np.clip(np.nan_to_num(relative_gap, nan=1), self.tol, 1)) / np.log(self.tol) - self.bar.n
        )

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()

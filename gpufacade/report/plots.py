"""The curves of a feature study. Names stay out of them: Matplotlib would read `$` as maths."""

import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from gpufacade.learning.selection import Study

_BLUE, _ORANGE, _GREY = "#1f66b3", "#d9730d", "#5b6675"
_STEPS = [1, 2, 5, 10]
_INCHES = (3.5, 2.3)  # as wide as a phone has room for, so that the text is never shrunk
_POINTS = 9
_NEVER = "always “no”"


class _Chart:
    """Two curves. It is filled again for each study, since making axes is the slow part."""

    def __init__(self, step: str, first: str, second: str, *, counts: bool = False) -> None:
        self._figure = Figure(figsize=_INCHES)
        self.axes = axes = self._figure.add_axes((0.15, 0.19, 0.8, 0.68))
        axes.plot([], [], ".-", color=_BLUE, label=first, clip_on=False)
        style, colour = ("--", _GREY) if second == _NEVER else (".-", _ORANGE)
        axes.plot([], [], style, color=colour, label=second, clip_on=False)
        axes.set_xlabel(step, fontsize=_POINTS)
        axes.legend(
            ncols=2, frameon=False, fontsize=_POINTS, loc=(0, 1.05), borderpad=0, columnspacing=1
        )
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=_POINTS, length=0, pad=4)
        axes.grid(axis="y", color="#e6eaee")
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=_STEPS, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=counts, steps=_STEPS))
        if not counts:
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g} %")
        for text in self._figure.findobj(Text):  # whatever the user's matplotlibrc says
            text.set_usetex(False)

    def svg(self, first: ArrayLike, second: ArrayLike, highest: float) -> bytes:
        steps = np.arange(1, np.size(first) + 1)
        for line, values in zip(self.axes.lines, (first, second), strict=True):
            line.set_data(steps, np.broadcast_to(values, steps.shape))
        self.axes.set(xlim=(0.5, len(steps) + 0.5), ylim=(0, 1.05 * highest))
        picture = io.BytesIO()
        self._figure.savefig(picture, format="svg", metadata={"Date": None})
        return picture.getvalue()


class StudyPlot:
    """A study's four charts. Each is a picture of its own, so that a page can stack them."""

    def __init__(self) -> None:
        self._errors = _Chart("round", "cross-validated", _NEVER)
        self._rates = _Chart("round", "precision", "recall")
        self._rates.axes.set_yticks([0, 0.25, 0.5, 0.75, 1])
        self._choices = _Chart("round", "c1, features", "c2, folds", counts=True)
        self._kept = _Chart("features kept", "cross-validated", _NEVER)

    def svgs(self, study: Study) -> dict[str, bytes]:
        """The charts by their titles."""
        never = study.baseline_error
        self._kept.axes.set_xticks(range(1, len(study.kept) + 1), map(str, study.kept))
        return {
            "Error": self._errors.svg(study.error, never, max(never, *study.error)),
            "Precision and recall": self._rates.svg(study.precision, study.recall, 1),
            "Agreement of the folds": self._choices.svg(study.c1, study.c2, study.folds),
            "Error with the best features only": self._kept.svg(
                study.kept_error, never, max(never, *study.kept_error)
            ),
        }

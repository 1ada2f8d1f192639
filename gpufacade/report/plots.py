"""The curves of a feature study. Names stay out of them: Matplotlib would read `$` as maths."""

import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from gpufacade.learning.selection import Study

_BLUE, _ORANGE, _GREY = "#1f66b3", "#d9730d", "#5b6675"
_STEPS = [1, 2, 5, 10]


class StudyPlot:
    """One figure that is filled again for each study, since making axes is the slow part."""

    def __init__(self) -> None:
        self._figure = Figure(figsize=(8, 5.4))
        margins = {"left": 0.075, "right": 0.98, "bottom": 0.09, "top": 0.9}
        grid = self._figure.subplots(2, 2, gridspec_kw={**margins, "hspace": 0.7, "wspace": 0.22})
        self._errors, self._rates, self._choices, self._kept = panels = grid.ravel()
        curves = {
            "Error": ("cross-validated", "always “no”"),
            "Precision and recall": ("precision", "recall"),
            "Agreement of the folds": ("c1, features", "c2, folds"),
            "Error with the best features only": ("cross-validated", "always “no”"),
        }
        for axes, (title, (first, second)) in zip(panels, curves.items(), strict=True):
            baseline, counts = axes in (self._errors, self._kept), axes is self._choices
            axes.plot([], [], ".-", color=_BLUE, label=first, clip_on=False)
            style, colour = ("--", _GREY) if baseline else (".-", _ORANGE)
            axes.plot([], [], style, color=colour, label=second, clip_on=False)
            axes.set_title(title, loc="left", fontsize=10, fontweight="bold", y=1.12)
            axes.set_xlabel("features kept" if axes is self._kept else "round", fontsize=9)
            axes.legend(ncols=2, frameon=False, fontsize=9, loc=(0, 1.01), borderpad=0)
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(labelsize=9, length=0, pad=5)
            axes.grid(axis="y", color="#e6eaee")
            axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=_STEPS))
            axes.yaxis.set_major_locator(MaxNLocator(6, integer=counts, steps=_STEPS))
            if not counts:
                axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g} %")
        self._rates.set_yticks([0, 0.25, 0.5, 0.75, 1])
        for text in self._figure.findobj(Text):  # whatever the user's matplotlibrc says
            text.set_usetex(False)

    def svg(self, study: Study) -> bytes:
        rounds, kept = (np.arange(1, len(curve) + 1) for curve in (study.error, study.kept))
        never = study.baseline_error
        for axes, steps, first, second, highest in (
            (self._errors, rounds, study.error, never, max(never, *study.error)),
            (self._rates, rounds, study.precision, study.recall, 1),
            (self._choices, rounds, study.c1, study.c2, study.folds),
            (self._kept, kept, study.kept_error, never, max(never, *study.kept_error)),
        ):
            for line, values in zip(axes.lines, (first, second), strict=True):
                line.set_data(steps, np.broadcast_to(values, steps.shape))
            axes.set(xlim=(0.5, len(steps) + 0.5), ylim=(0, 1.05 * highest))
        self._kept.set_xticks(kept, map(str, study.kept))
        picture = io.BytesIO()
        self._figure.savefig(picture, format="svg", metadata={"Date": None})
        return picture.getvalue()

"""The photos that a study skipped, told so that its result can be passed on."""

from collections.abc import Iterable, Sequence

from gpufacade.datasets.sample import Sample
from gpufacade.execution.runner import Failure


def without_folders(failures: Sequence[Failure], samples: Iterable[Sample]) -> tuple[Failure, ...]:
    """The failures, with each file only named. The log has said where it lies."""
    causes = dict(failures)
    for sample in samples:
        for file in sample.files if sample.name in causes else ():
            causes[sample.name] = causes[sample.name].replace(str(file), file.name)
    return tuple(Failure(name, causes[name]) for name, _ in failures)

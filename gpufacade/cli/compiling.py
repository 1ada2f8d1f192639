"""Say so when Numba compiles, which it does only for loops that are not in its cache."""

from functools import cache

from numba.core import event

from gpufacade.cli.console import log


class _Notice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, _: event.Event) -> None:
        if not self.given:
            self.given = True
            log.info("Compiling for this machine: it takes a while, and later runs skip it")

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def announce_compiling() -> None:
    event.register("numba:compile", _Notice())

"""The kinds of photo that a user can name. The command line loads this before anything heavy."""

from gpufacade.errors import InputError

PROJECTIONS = ("auto", "flat", "sphere")


def check_projection(projection: str) -> None:
    if projection not in PROJECTIONS:
        raise InputError(f"projection must be one of {', '.join(PROJECTIONS)}, not {projection!r}")

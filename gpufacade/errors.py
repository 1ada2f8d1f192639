"""The one family of errors that the library raises."""


class GpuFacadeError(Exception):
    """Base of every error that gpufacade raises on purpose."""


class InputError(GpuFacadeError, ValueError):
    """An argument has the wrong shape, dtype or value."""


class PhotoError(GpuFacadeError):
    """A photo is missing, damaged or too large."""


class DatasetError(GpuFacadeError):
    """Annotations, class files or lists are damaged, ambiguous or disagree with their photos."""


class ModelError(GpuFacadeError):
    """A model file is missing, damaged or too new, or does not suit the data."""


class UnmetNeedError(ModelError):
    """A sound model needs what is not here: a newer gpufacade, an extra, or its backbone."""


class OutputError(GpuFacadeError):
    """Results cannot be written safely."""


class BackendError(GpuFacadeError, RuntimeError):
    """The chosen back end cannot run."""

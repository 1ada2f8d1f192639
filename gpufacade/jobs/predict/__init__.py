"""`gpufacade predict`: label photos into a folder. docs/internals/predict.md has the design."""

from gpufacade.jobs.predict.run import predict_to_folder

__all__ = ["predict_to_folder"]

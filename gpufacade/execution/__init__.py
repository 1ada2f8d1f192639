"""The one runner, here or on Dask."""

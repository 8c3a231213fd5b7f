"""The columns of pandas, Polars, Arrow and Dask data, read as the values of a formula."""

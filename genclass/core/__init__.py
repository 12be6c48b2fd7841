"""The statistics, on plain arrays: no labels, frames or estimators."""

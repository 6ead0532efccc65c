"""The default tests, which assume nothing about the distribution of the columns.

Each fits its null hypothesis to the rows, and asks whether some function of the columns still
predicts the residuals. They need only rows, groups and a function that refits directions.
"""

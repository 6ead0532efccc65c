"""Every number that steers the search, each with its reason. Costs are in nats of held-out loss."""

# ---- The candidates

RIDGE_PENALTIES = tuple(10.0**k for k in (3, 2, 1.5, 1, 0.5, 0, -0.5, -1, -1.5, -2, -3, -4, -7))
"""Added to the correlations' diagonal: from no correction for them to least squares."""

SHRINKAGES = (0.75, 0.15, 0.001)
"""For the moment methods. The paper's designs need all three."""

BLENDS = (0.0, 0.6, 1.0)
"""From LDA to QDA."""

LOGISTIC_PENALTIES = (300.0, 50.0, 8.0, 1.0, 0.1)
"""For logistic and additive rules, on features of unit variance."""

NETWORK_PENALTIES = (15.0, 4.0)
"""For directions refined against the log-loss: noisy classes need the first, clean the last."""

NETWORK_STEPS = 40
"""L-BFGS steps at each of those. More fit the training rows better, and new rows no better."""

INDEX_DIMENSIONS = (6, 4, 3, 2, 1)
"""Each refinement starts from the one before, which avoids most local minima."""

SMOOTHINGS = (100.0, 10.0, 1.0, 0.1, 0.01, 1e-3, 1e-5)
"""For the cubic spline of a few scores, from nearly a plane to nearly no noise."""

METRIC_ROUNDS = 3
"""Later rounds fit the noise."""

BANDWIDTH = 0.7
"""Of the Matern kernel, in root mean squared distances between rows."""

RAMPS = 8
"""For each column: enough to place a threshold within about a tenth of the rows."""

SPREAD_SCREENS = (10, 3)
"""Among many columns, a change in spread or a curve shows only once they are cut to a few."""

# ---- Bounds on the work. Beyond each, the loss was found to gain next to nothing.

SEARCH_ROWS, FINAL_ROWS = 40_000, 60_000
"""Training rows of a fold; and of the final fit, for all but ridge and the moment methods."""

CURVE_ROWS = 5000
"""Training rows of a fold for those other fits."""

METRIC_CENTRES, SEARCH_CENTRES, FINAL_CENTRES = 200, 300, 800
"""Of a radial rule while the metric is learnt, in a fold, and in the final fit."""

MOST_RIDGE_SIDE = 2000
"""The side of ridge's eigenproblem. Beyond it, SIR serves all the columns."""

MOST_CURVED_COLUMNS, MOST_INDEX_COLUMNS = 256, 64
"""Columns that a curved rule sees, and that the index model of a numeric response does."""

MOST_CURVED_CLASSES = 64
"""With more classes, only normal rules are tried."""

MOST_OUTPUTS = 1_000_000
"""Held-out rows times classes, for each candidate."""

IMPORTANCE_ROWS = 600
"""Held-out rows on which each column is permuted."""

# ---- The choice

SCREEN_PRICE, CURVE_PRICE, DIMENSION_PRICE = 1.5, 1.0, 0.7
"""What a screen, a curved rule and each factor of e in the dimension must save."""

SCREEN_LUCK = 0.75
"""Times log(columns): what a screen gains on noise, as a lucky column is lucky in every fold."""

DIVERSITY, EVENNESS = 0.8, 4.0
"""In an average: the credit for disagreeing (1 is stacking), and the pull to equal weights."""

LEAST_WEIGHT = 0.08
"""A member with less of the average is not worth its directions."""

ALMOST_NOTHING = 0.02
"""The share of the gain over chance that a smaller dimension or list of columns may lose."""
AVERAGE_PRICE = 0.2
LINE_DIVERSITY = 0.3
KEEP = 0.3

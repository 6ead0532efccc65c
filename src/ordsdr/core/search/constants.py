"""The numbers that several parts of the search share. Prices are in nats of held-out loss."""

# The candidates

SCREEN_COUNTS = (10_000, 3000, 1000, 300, 100, 50, 30, 20, 10, 5, 3, 2, 1)
"""Columns to keep. The loss changes slowly between neighbours."""

SPREAD_COUNTS = (10, 3)
"""Among many columns, a curve or a change in spread shows only once they are cut to a few."""

RIDGE_PENALTIES = tuple(10.0**k for k in (3, 2, 1.5, 1, 0.5, 0, -0.5, -1, -1.5, -2, -3, -4, -6))
"""Added to the correlations' diagonal: from ignoring them to least squares. LDA takes half."""

FEW_ROWS = 200
"""Up to so many, a process on the columns themselves may stand alone; past it, an index does as
well. Its prior is learnt from so many in a fold, at a cost of their cube."""

DEEP_ROWS, MANY_ROWS, LARGE_ROWS = 300, 1500, 2500
"""More training rows can show finer detail. Past the first number, a network of two layers joins an
average. Past the second, fits get twice the steps, and a metric with twice the centres and one more
round. Past the third, that network takes the place of the Gaussian process."""

INDEX_DIMENSIONS = (6, 4, 3, 2, 1)
"""Beyond these, the axes of the learned metric do as well as a refined index."""

SMOOTHINGS = (100.0, 10.0, 1.0, 0.1, 0.01, 1e-3, 1e-5)
"""For the cubic spline of a few scores, from nearly a plane to nearly no noise."""

# Bounds on the work, which make it linear in the rows

SEARCH_ROWS, CURVE_ROWS, FINAL_ROWS, MOST_DEEP_ROWS = 40_000, 5000, 50_000, 100_000
"""Training rows of a fold; those that curved rules see, or a fifth of them if that is more;
theirs in the final fit; and those that a network of two layers sees, also in a fold."""

MOST_RIDGE_SIDE = 2000
"""The side of ridge's eigenproblem. Beyond it, SIR serves all the columns."""

CHEAP_RIDGE, WIDENING = 5e8, 10.0
"""The multiplications up to which ridge tries a screen under every preparation; and how far, in
nats, the widest of those screens may trail the best for still wider ones to be worth trying."""

COSTLY_FOLDS = 500
"""With more rows and more columns than this, only so many held-out rows judge the candidates."""

MOST_CURVED_COLUMNS, MOST_INDEX_COLUMNS, MOST_CURVED_CLASSES = 256, 64, 64
"""Columns that a curved rule sees, and the index model; with more classes, rules are normal."""

MOST_OUTPUTS, IMPORTANCE_WORK = 1_000_000, 2_500_000
"""Held-out rows times classes for each candidate; and shuffled cells times a rule's centres."""

# The choice

PREPARATION_PRICE, SCREEN_PRICE, CURVE_PRICE, DIMENSION_PRICE = 2.0, 3.0, 1.0, 0.7
"""What a change of the columns' scale, a screen, a curve and each factor of e in the dimension must
save. Without them, the luckiest of many candidates wins on small tables."""

SPLINE_PRICE = 3.0
"""What bent directions must save, beyond a standard error."""

BASELINE_PRICE = 3.0
"""What the other columns must save for a model to go beyond its baseline."""

USUAL_LIST, LIST_PRICE = 30, 5.0
"""A few dozen rows cannot choose a gene list's length, so each factor of e from this is priced."""

DIVERSITY, EVENNESS = 0.7, 30.0
"""In an average: the credit for disagreeing (1 is stacking), and the pull to equal weights."""

LEAST_WEIGHT = 0.1
"""A member with less than this share of the largest weight is not worth fitting."""

ROWS_TO_TRUST_ONE = 200
"""With many more rows, one small model is preferred unless the average beats it by a standard
error. With many fewer, it must itself win by that much, since it may just be the luckiest."""

ALMOST_NOTHING = 0.01
"""The share of the gain over chance that half the dimension, or a shorter list, may lose."""

WILD_TAILS = 0.9
"""If y correlates less than this with its tails drawn in, squared error cannot judge directions."""

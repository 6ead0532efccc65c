"""Every number that steers the search, with its reason. Prices are in nats of held-out loss."""

# The candidates

SCREEN_COUNTS = (10_000, 3000, 1000, 300, 100, 50, 30, 20, 10, 5, 3, 2, 1)
"""Columns to keep. The loss changes slowly between neighbours."""

SPREAD_COUNTS = (10, 3)
"""Among many columns, a curve or a change in spread shows only once they are cut to a few."""

RIDGE_PENALTIES = tuple(10.0**k for k in (3, 2, 1.5, 1, 0.5, 0, -0.5, -1, -1.5, -2, -3, -4, -6))
"""Added to the correlations' diagonal: from ignoring them to least squares. LDA takes half."""

SHRINKAGES = (0.75, 0.15, 0.001)
"""For the moment methods. The paper's designs need all of them."""

LOGISTIC_PENALTIES = (100.0, 15.0, 2.0, 0.2)
"""For logistic and additive rules, on features of unit variance."""

NETWORK_PENALTIES = (15.0, 3.5, 0.8, 0.2)
"""From noisy classes to clean ones."""

PLANE_STEPS, NETWORK_STEPS = 20, 35
"""At each penalty in a fold, for one or two directions and for more. The final fit takes three
times as many, as one fit costs little."""

MANY_ROWS = 1500
"""More training rows can show finer detail, so they get twice the steps, and a metric with twice
the centres and one more round. With fewer, that gained nothing on real tables."""

NETWORK_DIMENSIONS = (2, 16)
"""In an average of classes: a small model, and one that can follow interactions of many columns."""

INDEX_DIMENSIONS = (6, 4, 3, 2, 1)
"""Beyond these, the axes of the learned metric do as well as a refined index."""

NOVELTY = 0.25
"""The share of a starting direction's variance that the ones before it must leave."""

SMOOTHINGS = (100.0, 10.0, 1.0, 0.1, 0.01, 1e-3, 1e-5)
"""For the cubic spline of a few scores, from nearly a plane to nearly no noise."""

METRIC_ROUNDS, BANDWIDTH = 2, 0.7
"""Later rounds fit noise. The bandwidth is in root mean squared distances between rows."""

RAMPS, ALL_RAMPS = 8, 128
"""For each column, enough to place a threshold within about a tenth of the rows; and for all of
them, as finer ones of many columns only add noise."""

# Bounds on the work, which make it linear in the rows

SEARCH_ROWS, CURVE_ROWS, FINAL_ROWS = 40_000, 5000, 50_000
"""Training rows of a fold; those that curved rules see, or a fifth of them if that is more; and
theirs in the final fit."""

METRIC_CENTRES, CENTRES_A_SCORE, SEARCH_CENTRES, FINAL_FACTOR = 100, 40, 200, 4
"""Of a radial rule while the metric is learnt; for each score in a fold, and at most; and how many
times more the final fit has."""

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

NETWORK_PRICE = 2.5
"""For each step down its penalties: scores that flatter the training rows mislead later models."""

USUAL_LIST, LIST_PRICE, LIST_PENALTIES = 30, 5.0, (3.0, 1.0, 0.3)
"""A few dozen rows cannot choose a gene list's length or penalty: fixed ones erred less than those
chosen. So lists keep to these penalties, and pay for each factor of e away from this length."""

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

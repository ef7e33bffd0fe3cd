# What this site lets the coordinator ask. fedtab reads this file for every new run, so an edit
# needs no restart. A refusal names its rule, here and at the coordinator.

# The columns of your file that may be used, the target included. The others are never read into a
# model, and even their names stay here. For example: [age, sex, glucose, readmitted]
columns: all

# The kinds of reply that may leave. Sums over rows are always allowed, as nothing works without.
#   survey      column names and rough summaries, for `fedtab init --federation`
#   own-scores  this site's test scores and validation loss, apart from those of the other sites
#   models      this site's own trees or weight updates, unmasked (bagging, cyclic, fel, some
#               algorithms of your own)
#   vertical    matching ids with other parties, and for each row the side it takes at a split
#   rows        numbers about single rows: adcol's representations, gradients that are not safely
#               encrypted, and a column's least and greatest value
allow: [survey, own-scores]

# The fewest rows behind a category's name, a count, a score or an unmasked reply.
fewest_rows: 5

# Masks hide this site's term in each sum.
#   when-possible  required if there are three or more sites
#   always         required, so a federation of fewer sites is refused
#   optional       the coordinator chooses
masks: when-possible

# With a number here, only differentially private runs are served, until their epsilons add up to
# it. ledger.json keeps the total.
epsilon_budget: null

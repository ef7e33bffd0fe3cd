"""Logistic, multinomial and linear regression by Newton's method on sums over the clients' rows.

Every step is that of the pooled rows, however they are divided. Medical statistics knows the
method as GLORE (Wu et al. 2012).
"""

"""Labelling regions through communities, after Pourian, Karthikeyan and Manjunath (ICCV 2015).

Equation numbers are the paper's.
"""

"""The probabilistic graphlet cut of Zhang, Song, Liu, Liu, Bu and Chen (CVPR 2013).

Equation numbers are the paper's. docs/graphlet-cut.md gives each departure from it.
"""

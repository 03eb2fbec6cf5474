"""Learning from marks, on top of whichever readout the tags have trained."""

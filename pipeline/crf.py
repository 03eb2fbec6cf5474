"""A fully connected CRF (Krähenbühl and Koltun, 2011), on a picture so small that its kernel is one matrix."""

import cv2
import numpy as np

from pipeline.arrays import Floats, Pixels, softmax

COLOUR_REACH = np.array([10, 4, 4], np.float32)
"""In OpenCV's 8-bit Lab."""
SPATIAL_REACH = 0.1
"""Of the photo's side."""
PAIRWISE_WEIGHT = 8
ROUNDS = 4
LEAST_PROBABILITY = 1e-3


def agree_by_colour(probabilities: Floats, pixels: Pixels) -> Floats:
    """Let nearby pixels of one colour settle on one class. Both maps are (classes, height, width).

    A patch beside a thing has seen the thing, and scores as if it were part of it. Its colour says otherwise.
    """
    kernel = _kernel(pixels)
    weights = PAIRWISE_WEIGHT / (np.ones(len(kernel), np.float32) @ kernel)
    beliefs = probabilities.reshape(len(probabilities), -1)
    unary = np.log(beliefs + LEAST_PROBABILITY)
    for _ in range(ROUNDS):  # mean field
        beliefs = softmax(unary + np.stack([kernel @ belief for belief in beliefs]) * weights, axis=0)
    return beliefs.reshape(probabilities.shape)


def _kernel(pixels: Pixels) -> Floats:
    """A Gaussian of the distance in colour and position, between every two pixels."""
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).reshape(-1, 3) / COLOUR_REACH
    places = np.indices(pixels.shape[:2]).reshape(2, -1).T / (SPATIAL_REACH * len(colours) ** 0.5)
    points = np.column_stack([colours, places]).astype(np.float32)
    points -= points.mean(axis=0)
    # With two more columns, one product gives minus half the squared distances.
    halves, ones = -np.vecdot(points, points) / 2, np.ones(len(points), np.float32)
    exponents = np.column_stack([points, halves, ones]) @ np.column_stack([points, ones, halves]).T
    # Smaller ones would make slow subnormal numbers. OpenCV does both steps four times as quickly as NumPy.
    return cv2.exp(cv2.max(exponents, -30.0, exponents), exponents)

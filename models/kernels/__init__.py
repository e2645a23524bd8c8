"""Fused CPU kernels, forward and backward, for the layers that torch runs slowly there.

A frame's tensors are narrow, so torch spends its time between operations, not in them. Each kernel
computes the same as a plain torch function, which serves other devices and sizes and is its oracle.
"""

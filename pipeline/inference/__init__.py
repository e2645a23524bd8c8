"""From a trained model to calibrated predictions."""

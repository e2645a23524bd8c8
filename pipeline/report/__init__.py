"""An evaluation as text, plots and one HTML page."""

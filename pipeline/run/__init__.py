"""What a run folder holds: settings, vocabularies, split, calibration and migrations."""

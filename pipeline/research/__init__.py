"""The published protocols, and the study of variants."""

"""The match viewer: one front end, as a file, a notebook widget and a local app."""

"""From the files that a user names to sources: what each file is, and which belong together."""

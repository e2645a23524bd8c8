"""Networks from tensors to tensors. Nothing here knows of files or football vocabularies."""

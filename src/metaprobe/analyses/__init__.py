"""The analyses that a study can run: a folder for each question. `registry` lists them."""

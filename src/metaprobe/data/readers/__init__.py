"""A reader for each input format. `files.read_file` chooses among them."""

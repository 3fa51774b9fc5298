"""One function for each rule: load the job's inputs, call the library, store the outputs."""

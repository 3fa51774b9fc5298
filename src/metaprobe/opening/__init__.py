"""Opening a finished study, whichever release stored it."""

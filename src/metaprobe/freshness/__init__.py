"""Whether a stored result is current: from its stamp, the config and the user's files alone."""

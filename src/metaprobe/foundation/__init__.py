"""What every other package may use: errors, stored formats, checks of arguments and plot style."""

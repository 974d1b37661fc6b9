"""One module for each `doorsill` command, imported only when that command runs."""

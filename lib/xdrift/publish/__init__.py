"""Pages, the book builder, stored results and the command line."""

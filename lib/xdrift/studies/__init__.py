"""One module a chapter: periods in, tidy tables out."""

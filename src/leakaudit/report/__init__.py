"""The report, and its views as a page and in a terminal."""

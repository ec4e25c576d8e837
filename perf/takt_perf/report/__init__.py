"""A plan's result as one HTML file that loads nothing and runs no script."""

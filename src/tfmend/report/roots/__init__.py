"""One report for many roots, in each format."""

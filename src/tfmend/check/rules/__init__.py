"""One module for each rule, with a SUMMARY and a function `find`. docs/rules/ has an example of each."""

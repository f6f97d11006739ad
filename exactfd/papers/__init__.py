"""The claims and experiments of the two papers, and the search for counterexamples."""

"""Best responses to tree ensembles: a beam search, and a branch and bound that proves them."""

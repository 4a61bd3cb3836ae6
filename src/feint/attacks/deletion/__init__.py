"""The attacker who deletes or corrupts the features of a linear model."""

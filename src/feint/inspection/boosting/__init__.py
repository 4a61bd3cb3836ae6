"""feint's own boosted trees: fitted by scikit-learn, and kept in feint's form."""

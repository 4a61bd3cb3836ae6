"""Best responses to a mixture of parities (section 3.1.2 of Li and Vorobeychik)."""

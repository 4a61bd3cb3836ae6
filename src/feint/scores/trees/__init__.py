"""Tree ensembles of any library, compiled to tests on the user's own columns."""

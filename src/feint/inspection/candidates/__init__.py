"""The scores over which a policy's curve may be fitted."""

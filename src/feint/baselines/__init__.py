"""The methods that a policy is compared with."""

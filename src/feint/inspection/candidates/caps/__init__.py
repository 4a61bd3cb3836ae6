"""The default score against an attacker who lowers or splits an amount."""

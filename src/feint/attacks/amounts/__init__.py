"""The attacker who lowers or splits an amount, around any attacker of the other columns."""

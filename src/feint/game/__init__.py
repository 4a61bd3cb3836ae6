"""The problem, without solvers: who may do what, and what each row is worth."""

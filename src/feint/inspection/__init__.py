"""The learner of inspection policies."""

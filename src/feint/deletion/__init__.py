"""The learner that withstands deleted and corrupted features (Dekel and Shamir, 2008)."""

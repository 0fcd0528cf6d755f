"""The tuner. docs/tuning.md is the user's view."""

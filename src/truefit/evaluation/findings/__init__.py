"""Reasons to doubt a score, each with its evidence and a next step."""

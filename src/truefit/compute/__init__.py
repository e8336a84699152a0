"""Compile settings, the thread budget and passes over row blocks."""

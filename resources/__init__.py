"""Presets, vocabularies and the icon."""

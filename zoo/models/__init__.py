"""Saved models put to use: predicting and exporting."""

"""Markdown, CSV, JSON, LaTeX and pictures, made from a run's stored predictions."""

"""Separating sound as it arrives."""

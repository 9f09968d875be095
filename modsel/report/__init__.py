"""Frames in, text and figures out. Nothing here knows of models."""

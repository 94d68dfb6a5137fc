"""Frames in; crossings, cut-outs, belt position and what is wrong with the view out."""

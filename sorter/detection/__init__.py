"""Frames in; crossings, cut-outs, belt position and what is wrong with the view out."""

import cv2

cv2.setNumThreads(0)  # its pictures are small, and a pool would take cores from the gates

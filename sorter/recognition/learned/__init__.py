"""Learned features: a pretrained network's description of an item. They need the extra `learned`.

Importing these modules loads none of its libraries, and downloads nothing.
"""

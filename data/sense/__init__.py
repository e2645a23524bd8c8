"""Football sense: what every match must satisfy, whatever its source.

``build_match`` runs each check. A repair reads only the past, and is counted. Whatever cannot be
repaired is named as a doubt, or refused.
"""

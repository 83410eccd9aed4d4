"""The version, which a checkout knows even if it is not installed."""

VERSION = "0.2.0"

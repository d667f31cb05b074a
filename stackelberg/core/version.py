"""The release. It is kept in the source, so that a checkout knows it without being installed."""

VERSION = "0.2.0"

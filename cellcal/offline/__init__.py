"""Solving from files and arrays that were recorded elsewhere, and naming the mistakes in them."""

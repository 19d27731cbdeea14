"""The record of what each search and route decided."""

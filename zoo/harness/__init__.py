"""Suites, plans, trials, run folders and the executors that run trials."""

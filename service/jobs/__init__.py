"""Running work: the dispatcher takes jobs, the pool shares workers out, and each supervisor minds a child."""

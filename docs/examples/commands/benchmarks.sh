# region bench
make bench
make bench ONLY='waits long_roll'  # also: counts, longest_chain, drain, looks, evictions, holders, long_histories, rehearsals, plans, cold_start, commands
# endregion

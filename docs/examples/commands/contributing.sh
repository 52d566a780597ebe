# region set-up
make lint
make test
# endregion

"""The methods: the interface in `base`, the names in `registry`, and a file or folder for each family."""

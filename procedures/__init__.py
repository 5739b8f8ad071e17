"""One file for each procedure, made of `steps`, on the `engine` that alone touches devices."""

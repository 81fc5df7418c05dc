"""What shell code would run, for the `command` of a rule. Importing `reader` loads the grammar."""

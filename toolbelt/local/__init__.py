"""What `toolbelt up` runs on one machine, and `toolbelt doctor` checks."""

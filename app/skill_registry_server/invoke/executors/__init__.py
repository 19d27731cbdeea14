"""One module for each type of executor. Each turns a `Run` into a `Result`, or raises a `Failure`."""
